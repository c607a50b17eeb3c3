import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import releasing
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS

STATIC = {"static": {"pages": ["/"]}}
DAY = 86_400


def refusal(shop):
    """The drop guard's message, or nothing if the set passes."""
    run = shop.built()
    findings = releasing.check_set(run, shop.candidate).findings
    assert {finding.rule for finding in findings} <= {"drop"}
    overridden = releasing.check_set(run, shop.candidate, allow_drop=True)
    assert (overridden.findings, overridden.overridden) == ([], findings)
    return " ".join(finding.message for finding in findings)


@pytest.mark.parametrize(
    ("before", "after", "limit", "passes"),
    [(100, 50, None, True), (100, 49, None, False), (99, 10, None, True), (100, 89, 10, False), (100, 1, 100, True)],
)
def test_a_fall_in_the_count(shop, before, after, limit, passes):
    shop.site({"max_drop_percent": limit}).ids(range(before)).generate().ids(range(after))
    assert (not refusal(shop)) == passes


def test_slow_erosion_is_measured_from_the_highest_count_of_seven_days(shop):
    shop.ids(range(1000)).generate()
    shop.clock.ahead = DAY
    shop.ids(range(550)).generate().ids(range(300))
    shop.clock.ahead = 7.9 * DAY
    assert "(1,000 to 300" in refusal(shop) and "Gone: https://example.com/p/" in refusal(shop)
    shop.clock.ahead = 8.1 * DAY
    assert not refusal(shop)


def test_a_clock_that_was_ahead_does_not_keep_a_high_for_ever(shop):
    shop.clock.ahead = 400 * DAY
    shop.ids(range(1000)).generate().ids(range(550)).generate()
    shop.clock.ahead = 0
    assert not refusal(shop.ids(range(300))) and refusal(shop.ids(range(200)))


def test_a_drop_that_was_accepted_with_no_change_of_the_files_stays_accepted(shop):
    assert refusal(shop.ids(range(1000)).generate().ids(range(600)).generate().save(max_drop_percent=30))
    assert not shop.generate(allow_drop=True).changed and not refusal(shop)


@pytest.mark.parametrize("how", ["accepted", "restored", "asked for"])
def test_the_window_starts_afresh(shop, how):
    shop.site(cultures=EN_DE).ids(range(1000)).generate()
    if how == "accepted":
        assert shop.ids(range(400)).generate(allow_drop=True).site_store.publications.pointer().current.drop_accepted
    elif how == "restored":
        shop.ids(range(550)).generate().ids(range(900)).generate().restore()
    else:
        shop.ids(range(550)).generate().save(cultures="en").generate()
    assert not refusal(shop.ids(range(300)))


def test_the_whole_set_is_guarded_where_no_source_is_large(shop):
    sources = {name: ITEMS | {"path": f"/{name}/{{slug}}"} for name in "abc"}
    shop.site(sources=sources).ids(range(60)).generate()
    assert "the set lost 75% of its URLs (180 to 45" in refusal(shop.ids(range(15)))


@pytest.mark.parametrize(("count", "passes"), [(160, False), (20, False), (19, True)])
def test_urls_that_are_all_replaced(shop, count, passes):
    message = refusal(shop.ids(range(count)).generate().site({"path": "/undefined/{slug}"}))
    assert passes or (f"{count} of the {count} URLs" in message and "New: https://example.com/undefined/" in message)
    assert (not message) == passes


@pytest.mark.parametrize("edit", ["emptied", "removed", "switched off in the file", "another origin"])
def test_a_small_source_that_vanishes(shop, edit):
    shop.site(sources=STATIC | {"items": ITEMS}).ids(range(90)).generate()
    if edit == "emptied":
        shop.ids([])
    elif edit == "removed":
        shop.site(sources=STATIC)
    else:
        settings = {"sources": "static"} if edit.startswith("switched") else {"canonical_origin": "https://example.org"}
        shop.site(sources=STATIC | {"items": ITEMS}, settings=settings)
    assert '90 of the 90 URLs of source "items"' in refusal(shop)


def test_a_limit_of_100_turns_both_rules_off(shop):
    shop.ids(range(200)).save(max_drop_percent=100).generate()
    assert not refusal(shop.ids([999]))


def test_a_source_renamed_with_the_same_urls_passes_now_and_later(shop):
    shop.ids(range(1000)).generate().ids(range(600)).generate().site(sources={"products": ITEMS})
    assert not refusal(shop)
    assert shop.generate().site_store.publications.pointer().current.changes.model_dump() == dict.fromkeys(
        ("added", "removed", "changed"), 0
    )
    assert not refusal(shop.ids(range(601)))


def test_urls_that_an_earlier_source_takes_over_are_not_lost(shop):
    shop.ids(range(300)).generate()
    shop.site(sources={"new": ITEMS | {"query": "select * from items where id >= 10"}, "items": ITEMS})
    assert not refusal(shop) and not refusal(shop.generate())


def test_a_third_of_the_rows_replaced_passes(shop):
    assert not refusal(shop.ids(range(300)).generate().ids(range(100, 400)))


@pytest.mark.parametrize(
    "saved",
    [
        {"cultures": "en"},
        {"sources": "static"},
        {"culture_subdomains": True},
        {"canonical_origin": "https://example.org"},
    ],
)
def test_a_loss_that_an_operator_saved_passes_and_so_does_its_reset(shop, saved):
    shop.site(sources=STATIC | {"items": ITEMS}, cultures=EN_DE).ids(range(200)).generate()
    assert not refusal(shop.save(**saved))
    shop.generate().site_store.settings.save({}, reset=list(saved))
    assert not refusal(shop)


@pytest.mark.parametrize("saved", [{"cultures": "en"}, {"canonical_origin": "https://example.org"}])
def test_a_saved_change_does_not_cover_a_broken_query(shop, saved):
    shop.site(cultures=EN_DE).ids(range(200)).generate().save(**saved).ids(range(30))
    assert 'source "items" in en lost 85%' in refusal(shop)


def test_the_counts_hold_even_where_the_manifest_is_lost(shop):
    store = shop.ids(range(200)).generate().ids(range(5)).site_store.store
    store.delete([each.key for each in store.list("manifests/")])
    with pytest.raises(Refused, match="200 to 5"):
        shop.generate()
