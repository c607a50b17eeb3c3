from datetime import UTC, datetime, timedelta

import pytest

from sitemap_pipeline.generation.schedule import decide


@pytest.fixture
def due(shop):
    def due(minutes, failed=(), active=None):
        shop.clock.ahead = minutes * 60
        start = shop.clock() - shop.clock.ahead
        return decide(shop.home, active=active, failed_at=[start + at * 60 for at in failed])

    shop.ids([1]).save(schedule_enabled=True, interval_minutes=60)
    return due


def test_each_skip_has_a_reason(shop, due):
    assert due(0).due
    assert due(0, active="abc") == (False, "Run abc is still active.")
    shop.generate()
    assert "60 minutes after the last success" in due(59).reason
    shop.save(schedule_enabled=False)
    assert due(61) == (False, "Scheduled generation is off, because schedule_enabled is false.")


def test_an_unchanged_run_and_a_restore_each_start_a_new_interval(shop, due):
    shop.generate().ids([2]).generate()
    assert (due(59).due, due(61).due) == (False, True)
    assert not shop.generate().changed
    assert (due(120).due, due(122).due) == (False, True)
    shop.restore()
    assert (due(181).due, due(183).due) == (False, True)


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
