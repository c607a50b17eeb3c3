import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import releasing
from sitemap_pipeline.validation.findings import RULES
from sitemap_pipeline_tests.support.damage import KINDS, damage, stock
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS


def failed_checks(run, **options):
    return {RULES[finding.rule].check for finding in releasing.validate(run, **options).findings}


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_chunk_is_never_published(shop, kind):
    before = shop.ids([9]).generate().stored()
    run = stock(shop).validated()
    damage(shop.home, kind)
    assert KINDS[kind] in failed_checks(run)
    with pytest.raises(Refused, match="not passed validation"):
        releasing.publish(run)
    assert shop.stored() == before


@pytest.mark.parametrize("kind", ["duplicate", "one-way hreflang"])
def test_the_checks_across_the_set_cover_chunks_that_are_not_parsed_again(shop, kind):
    run = stock(shop).generate().built()
    assert shop.written == 0
    damage(shop.home, kind)
    (finding,) = [each for each in releasing.validate(run).findings if each.rule in ("duplicate", "hreflang-return")][
        :1
    ]
    assert finding.line in (3, 5) and "https://example.com/p/" in finding.message


@pytest.mark.parametrize("harm", ["delete", "overwrite"])
@pytest.mark.parametrize(
    "folder", ["chunks", "summaries", "manifests", "timelines", "receipts", "snapshots", "parts", "work", "latest"]
)
def test_the_next_run_mends_whatever_was_lost(shop, folder, harm):
    before, store = stock(shop).generate().stored(), shop.home.store
    for key in [each.key for each in store.list(f"{folder}/")]:
        store.delete([key]) if harm == "delete" else store.put(key, store.get(key).data[:-3] + b"bad")
    assert shop.generate().stored() == before
    assert shop.written == (2 if folder in ("chunks", "manifests", "timelines") else 0)


def test_a_set_that_lacks_an_enabled_culture_is_refused(shop):
    with pytest.raises(Refused, match='source "items" has not been read for en'):
        shop.site(cultures=EN_DE).ids([1]).generate(cultures=["de"])


def test_a_snapshot_of_an_older_site_file_does_not_count(shop):
    shop.ids([1, 2]).generate().site({"exclude": ["/p/2"]})
    with pytest.raises(Refused, match="has not been read"):
        shop.generate(sources=[])


def test_an_empty_set_says_what_to_check(shop):
    with pytest.raises(Refused, match=r"no URL at all \(1 rows read, 1 excluded\)\. Check each source's query"):
        shop.site({"exclude": ["/"]}).ids([1]).generate()


@pytest.mark.parametrize(
    ("good", "bad", "passes"), [(0, 1, False), (1, 100, True), (1, 101, False), (1919, 101, True), (1918, 101, False)]
)
def test_the_rejected_rows_guard(shop, good, bad, passes):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}, cultures=EN_DE).rows([*range(good), *[None] * bad])
    assert failed_checks(shop.built()) == (set() if passes else {"rejected_rows"})


def test_a_source_with_none_of_the_sites_cultures_is_refused(shop):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}).rows([{"slug": "a", "culture": "english"}])
    assert failed_checks(shop.built()) == {"rejected_rows"}


@pytest.mark.parametrize(
    ("before", "after", "limit", "passes"),
    [(100, 50, None, True), (100, 49, None, False), (99, 1, None, True), (100, 89, 10, False), (100, 1, 100, True)],
)
def test_the_drop_guard(shop, before, after, limit, passes):
    run = shop.site({"max_drop_percent": limit}).ids(range(before)).generate().ids(range(after)).built()
    assert failed_checks(run) == (set() if passes else {"drop_guard"})
    assert failed_checks(run, allow_drop=True) == set()


def test_switching_a_source_or_a_culture_off_is_no_drop(shop):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}, cultures=EN_DE).ids(range(200)).generate()
    assert len(shop.save(cultures="en").generate().paths()) == 201
    assert shop.save(sources="static").generate().paths() == ["/"]


@pytest.mark.parametrize(("environment", "warned"), [("production", True), ("test", False)])
def test_a_production_origin_that_is_not_public_is_warned_of(shop, environment, warned):
    shop.site(environment=environment, settings={"canonical_origin": "http://localhost:8000"}).ids([1])
    assert ["localhost" in warning for warning in releasing.validate(shop.built()).warnings] == [True] * warned
