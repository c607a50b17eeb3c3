import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import releasing
from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import save
from sitemap_pipeline.validation.findings import RULES
from sitemap_pipeline_tests.support.damage import KINDS, damage, stock
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS


def failed_checks(shop, run, **options):
    return {RULES[finding.rule].check for finding in releasing.check_set(run, shop.candidate, **options).findings}


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_chunk_is_never_published(shop, kind):
    before = shop.ids([9]).generate().stored()
    run = stock(shop).validated()
    shop.candidate = damage(shop.site_store.store, shop.candidate, kind)
    assert KINDS[kind] in failed_checks(shop, run)
    with pytest.raises(Refused, match="gate has refused"):
        releasing.publish_set(shop.begin(), shop.receipt)
    assert shop.stored() == before


@pytest.mark.parametrize("kind", ["duplicate", "one-way hreflang"])
def test_the_checks_across_the_set_cover_chunks_that_are_not_parsed_again(shop, kind):
    run = stock(shop).generate().built()
    assert shop.written == 0
    shop.candidate = damage(shop.site_store.store, shop.candidate, kind)
    (finding,) = [
        each
        for each in releasing.check_set(run, shop.candidate).findings
        if each.rule in ("duplicate", "hreflang-return")
    ][:1]
    assert finding.line in (3, 5) and "https://example.com/p/" in finding.message


@pytest.mark.parametrize("harm", ["delete", "overwrite"])
@pytest.mark.parametrize(
    "folder",
    [
        "chunks",
        "summaries",
        "manifests",
        "timelines",
        "receipts",
        "snapshots",
        "parts",
        "work",
        "plans",
        "hashes",
        "details",
        "ledgers",
    ],
)
def test_the_next_run_mends_whatever_was_lost(shop, folder, harm):
    before, store = stock(shop).generate().stored(), shop.site_store.store
    for key in [each.key for each in store.list(f"{folder}/")]:
        store.delete([key]) if harm == "delete" else store.put(key, store.get(key).data[:-3] + b"bad")
    assert shop.generate().stored() == before
    assert shop.written == (2 if folder in ("chunks", "manifests") else 0)


def test_a_set_that_lacks_an_enabled_culture_is_refused(shop):
    run, store = shop.site(cultures=EN_DE).ids([1]).built(), shop.site_store.store
    whole = Manifest.load(store, shop.candidate.manifest)
    lacking = {"snapshots": {"items": {"de": whole.snapshots["items"]["de"]}}, "chunks": whole.chunks[1:]}
    key = save(store, "manifests", 1, whole.model_copy(update=lacking).encode())
    with pytest.raises(Refused, match='source "items" has not been read for en'):
        releasing.check_set(run, shop.candidate.model_copy(update={"manifest": key})).demand_pass()


def test_an_empty_set_says_what_to_check(shop):
    with pytest.raises(Refused, match=r"no URL at all \(1 rows read, 1 excluded\)\. Check each source's query"):
        shop.site({"exclude": ["/"]}).ids([1]).generate()


@pytest.mark.parametrize(
    ("good", "bad", "passes"), [(0, 1, False), (1, 100, True), (1, 101, False), (1919, 101, True), (1918, 101, False)]
)
def test_the_rejected_rows_guard(shop, good, bad, passes):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}, cultures=EN_DE).rows([*range(good), *[None] * bad])
    assert failed_checks(shop, shop.built()) == (set() if passes else {"rejected_rows"})


def test_a_source_with_none_of_the_sites_cultures_is_refused(shop):
    shop.site(sources={"static": {"pages": ["/"]}, "items": ITEMS}).rows([{"slug": "a", "culture": "english"}])
    assert failed_checks(shop, shop.built()) == {"rejected_rows"}


@pytest.mark.parametrize(("environment", "warned"), [("production", True), ("test", False)])
def test_a_production_origin_that_is_not_public_is_warned_of(shop, environment, warned):
    shop.site(environment=environment, settings={"canonical_origin": "http://localhost:8000"}).ids([1])
    assert ["localhost" in warning for warning in releasing.check_set(shop.built(), shop.candidate).warnings] == [
        True
    ] * warned
