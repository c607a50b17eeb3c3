import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline import spill
from sitemap_pipeline.sources import part_cutting
from sitemap_pipeline.store.memory import MemoryStore
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS, ORIGIN, Shop


def links(shop):
    return {
        path: {code: href.removeprefix(ORIGIN) for code, href in page["links"].items()}
        for path, page in shop.pages().items()
    }


def topic(number, culture, slug, **more):
    return {"id": number, "culture": culture, "slug": slug, **more}


def test_every_version_lists_all_versions(shop):
    shop.site(sources={"static": {"pages": ["/help"]}}, cultures=EN_DE).generate()
    assert links(shop) == dict.fromkeys(("/help", "/de/help"), {"en": "/help", "de": "/de/help", "x-default": "/help"})  # noqa: RUF024
    assert links(shop.save(hreflang=False).generate()) == {"/help": {}, "/de/help": {}}


def test_translations_link_to_each_others_own_slugs(shop):
    rows = [
        topic(1, "en", "start"),
        topic(1, "DE", "anfang"),
        topic(2, "en", "alone"),
        topic(3, "de", "a"),
        topic(3, "fr", "b"),
        topic(1, "ko", "x"),
    ]
    shop.site(cultures=EN_DE | {"fr": {}}).rows(rows).generate()
    first, third = {"en": "/p/start", "de": "/de/p/anfang", "x-default": "/p/start"}, {"de": "/de/p/a", "fr": "/fr/p/b"}
    assert links(shop) == {"/p/start": first, "/de/p/anfang": first, "/p/alone": {}, "/de/p/a": third, "/fr/p/b": third}


@pytest.mark.parametrize("how", ["hidden", "excluded", "duplicate", "disallowed"])
def test_nothing_links_to_a_version_that_is_left_out(shop, how):
    earlier = {"static": {"pages": ["/p/anfang"], "cultures": ["de"]}} if how == "duplicate" else {}
    sources = earlier | {"items": ITEMS | {"exclude": ["/p/anfang"] * (how == "excluded")}}
    shop.site(sources=sources, cultures=EN_DE, robots={"disallow": ["/de/p"] * (how == "disallowed")})
    shop.rows([topic(1, "en", "start"), topic(1, "de", "anfang", hidden=how == "hidden")]).generate()
    assert not any(links(shop).values())


def test_a_culture_keeps_its_spelling_in_the_prefix_only(shop):
    shop.site(cultures=["en", "pt_BR"]).rows([topic(1, "en", "a"), topic(1, "pt-br", "b")]).generate()
    assert links(shop)["/pt_BR/p/b"]["pt-BR"] == "/pt_BR/p/b"
    assert "sitemap-items-pt-br-1.xml" in shop.files()


def test_a_culture_whose_name_starts_anothers_has_only_its_own_urls(shop):
    shop.site(cultures=["zh", "zh-Hant"]).rows([topic(1, "zh", "a"), topic(2, "zh-Hant", "b")]).generate()
    assert {name: text.count("<url>") for name, text in shop.files().items()} == {
        "sitemap-items-zh-1.xml": 1,
        "sitemap-items-zh-hant-1.xml": 1,
    }
    assert shop.paths() == ["/zh-Hant/p/b", "/zh/p/a"]


def test_a_backfill_of_one_culture_keeps_the_others_rows_and_mends_their_links(shop):
    shop.site(cultures=EN_DE).rows([topic(1, "en", "start"), topic(1, "de", "alt")]).generate()
    shop.rows([topic(1, "en", "unread"), topic(1, "de", "neu")]).generate(cultures=["de"])
    assert links(shop) == {
        key: {"en": "/p/start", "de": "/de/p/neu", "x-default": "/p/start"} for key in ("/p/start", "/de/p/neu")
    }


ROWS = st.lists(
    st.tuples(
        st.integers(1, 6),
        st.sampled_from(["en", "de"]),
        st.sampled_from(["a", "b", "de/a", "de/b", "c"]),
        st.sampled_from([None, "2024-01-01", "2024-02-02"]),
    ),
    min_size=1,
    max_size=12,
)


@settings(max_examples=40)
@given(ROWS, st.randoms(use_true_random=False))
def test_any_rows_in_any_order_give_each_url_once_in_the_same_bytes(tmp_path, monkeypatch, rows, random):
    monkeypatch.setattr(spill, "BUCKET_BYTES", 64)
    built = []
    for order, part_rows in ((rows, 50_000), (random.sample(rows, len(rows)), 2)):
        monkeypatch.setattr(part_cutting, "PART_ROWS", part_rows)
        shop = Shop(tmp_path, MemoryStore()).site(
            {"path": "/{slug}", "prefixed": False}, cultures=EN_DE, settings={"urls_per_file": 3}
        )
        built.append(shop.rows(topic(*row[:3], lastmod=row[3]) for row in order).generate().stored())
        assert shop.paths() == sorted({f"{'/de' * (culture == 'de')}/{slug}" for _, culture, slug, _ in rows})
    assert built[0] == built[1]
