from datetime import UTC, datetime, timedelta

import pytest

from sitemap_pipeline.generation.schedule import decide, held_by_restore
from sitemap_pipeline_tests.support.shop import ITEMS


@pytest.fixture
def due(shop):
    def due(minutes, failed=(), active=None):
        shop.clock.ahead = minutes * 60
        start = shop.clock() - shop.clock.ahead
        return decide(shop.site_store, active=active, failed_at=[start + at * 60 for at in failed])

    shop.ids([1]).save(schedule_enabled=True, interval_minutes=60)
    return due


def test_each_skip_has_a_reason(shop, due):
    assert due(0).due
    assert due(0, active="abc")[:2] == (False, "Run abc is still active.")
    shop.generate()
    assert "60 minutes after the last success" in due(59).reason
    shop.save(schedule_enabled=False)
    assert due(61)[:2] == (False, "Scheduled generation is off, because schedule_enabled is false.")


def test_an_unchanged_run_starts_a_new_interval_and_a_restore_holds_for_a_day(shop, due):
    shop.generate().ids([2]).generate()
    assert (due(59).due, due(61).due) == (False, True)
    assert not shop.generate().changed
    assert (due(120).due, due(122).due) == (False, True)
    shop.restore()
    assert "a restore holds" in due(183).reason and held_by_restore(shop.site_store)
    assert (due(122 + 1439).due, due(122 + 1441).due) == (False, True)


def test_an_operators_run_ends_the_hold_of_a_restore(shop, due):
    shop.generate().ids([2]).generate().restore()
    assert not shop.ids([1]).generate().changed
    assert due(61).due and not held_by_restore(shop.site_store)


def test_a_restore_on_a_clock_that_is_a_little_ahead_still_holds(shop, due):
    shop.generate().ids([2]).generate()
    due(120)
    shop.restore()
    assert "a restore holds" in due(0).reason


def test_refreshes_after_a_restore_do_not_put_off_the_other_sources_for_ever(shop, due):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS | {"refresh_minutes": 2}})
    shop.generate().ids([2]).generate().restore()
    for minutes in (1, 30, 59):
        due(minutes)
        shop.generate(sources=["items"])
    assert (due(61).due, due(61).sources) == (True, ())


def test_a_time_in_the_future_is_never_waited_for(shop, due):
    due(365 * 1440)
    shop.generate()
    assert due(0, failed=[365 * 1440 + 1]).due
    shop.generate()
    assert (due(59).due, due(61).due) == (False, True)


def test_a_refresh_is_for_its_source_alone_and_does_not_put_off_the_others(shop, due):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS | {"refresh_minutes": 2}}).generate()
    assert 'to refresh the source "items"' in due(1).reason
    for minutes in (2, 58):
        assert due(minutes).sources == ("items",)
        shop.generate(sources=["items"], changes_only=True)
        assert not due(minutes + 1).due
    assert (due(61).due, due(61).sources) == (True, ())


@pytest.mark.parametrize(("failures", "wait"), [(1, 5), (2, 10), (4, 40), (20, 60)])
def test_failures_back_off_up_to_the_interval(shop, due, failures, wait):
    shop.generate()
    failed = [-10, *[70] * failures]
    assert "backing off" in due(69 + wait, failed).reason
    assert due(71 + wait, failed).due


def test_a_run_is_due_when_an_article_must_leave_the_news(shop, due):
    date = (datetime.now(UTC) - timedelta(hours=47, minutes=30)).isoformat()
    shop.site({"news": {"name": "N"}}).rows([{"slug": "a", "news_title": "T", "news_date": date}]).generate()
    assert (due(29).due, due(31).due) == (False, True)
