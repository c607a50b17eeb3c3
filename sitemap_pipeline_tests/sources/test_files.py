import gzip
from contextlib import suppress
from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.errors import SitemapError, SourceError
from sitemap_pipeline.mirror.updating import export
from sitemap_pipeline_tests.support.shop import EN_DE, Shop

TWO_PAGES = {"/a": ("2024-03-25", "0.5"), "/b,c": (None, None)}
CSV = 'path,lastmod,priority\n/a,2024-03-25,0.5\n"/b,c",,\n'
XML = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n'
    "<url><loc>https://example.com/a</loc><lastmod>2024-03-25</lastmod><priority>0.5</priority></url>\n"
    "<url><loc>https://example.com/b,c</loc></url>\n</urlset>"
)


def read(shop, name, data, **top):
    (shop.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    pages = shop.site(sources={"items": {"file": name}}, **top).generate().pages()
    return {path: (page.get("lastmod"), page.get("priority")) for path, page in pages.items()}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.csv", CSV),
        ("a.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", "sep=;\nPages, by hand;;\n;;\n URL ; LastMod ;Priority;\n/a;25.03.2024;0,5;\n;;\n\n/b,c\n"),
        ("a.tsv", "Loc\tlastmod\tpriority\r /a \t25 March 2024\t0,5\r/b,c\t\t"),
        ("a.csv", CSV + CSV.splitlines()[0]),
        ("a.xml", XML),
        ("a.xml", "\ufeff\n\n" + XML.replace("\n", "\r\n").replace("<loc>", "<loc>\n  ").replace("</loc>", " </loc>")),
        ("a.xml", XML.replace("UTF-8", "UTF-16").encode("utf-16")),
        ("a.xml", XML.replace("UTF-8", "ISO-8859-1").replace("</urlset>", "<!-- é --></urlset>").encode("latin-1")),
        ("a.xml", XML.replace("https://example.com/a", "<![CDATA[https://example.com/a]]>")),
        ("a.xml.gz", gzip.compress(XML.encode(), mtime=0)),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_file_as_people_save_it_gives_the_same_pages(shop, name, data):
    assert read(shop, name, data) == TWO_PAGES
    assert shop.activity().examples == []


def test_a_list_skips_its_heading_comments_and_blank_lines(shop):
    assert list(read(shop, "a.txt", "\ufeffOur pages\r\n\r\n/a\r\n# old\r\n  https://example.com/b \r\n")) == [
        "/a",
        "/b",
    ]


def test_parquet_keeps_its_types(shop):
    rows = {
        "Path": ["/a", "/b,c"],
        "lastmod": [date(2024, 3, 25), None],
        "priority": [0.5, float("nan")],
        "images": [["/i"], None],
    }
    pl.DataFrame(rows).write_parquet(shop.folder / "source")
    assert read(shop, "a[1].parquet", (shop.folder / "source").read_bytes()) == TWO_PAGES
    assert shop.pages()["/a"]["images"] == ["https://example.com/i"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "name,date\nx,y\n", "a.csv:1: found no header row with a column named path, url or loc"),
        ("a.csv", "path,priority\n/a,1\n/b,0,5\n", "a.csv:3: this row has 3 cells"),
        ("a.csv", 'path,note\n/a,"open\n/b,x\n', "a.csv:2: .* quotes"),
        ("a.csv", "path,Path\n/a,/b\n", 'two columns named "path"'),
        ("a.csv", "path\n/a\n/ü\n".encode("cp1252"), "a.csv:3: this is not UTF-8"),
        ("a.txt", "/a\nsee also the shop\n", "a.txt:2: .* is not one URL"),
        ("a.txt", "/" + "a" * (2 << 20), "a.txt:1: .* 1 MiB"),
        ("a.xml", XML.replace("/b,c", "/b?c&d"), "a.xml:4: this is not well-formed XML: a bare &"),
        ("a.csv", "url,priority\n/a,1\n\nTotal,1\n", 'a.csv:4: "Total" is not a URL or path'),
        ("a.xml", XML[:-10], r"a.xml:\d: this is not well-formed"),
        ("a.xml", "", "a.xml:1: this is not well-formed"),
        ("a.xml", "<html/>", "a.xml:1: this is not a sitemap"),
        (
            "a.xml",
            "<sitemapindex>\n<sitemap><loc>https://example.com/b.xml</loc></sitemap></sitemapindex>",
            "a.xml:2: .* no file",
        ),
        ("a.xml", "<sitemapindex><sitemap><loc>a.xml</loc></sitemap></sitemapindex>", "may not list another index"),
        ("a.xml.gz", gzip.compress(XML.encode(), mtime=0)[:-9], "truncated"),
        ("a.parquet", "text", "not readable Parquet"),
        ("a.xlsx", "text", "cannot read a.xlsx"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_broken_file_is_named_with_its_line(shop, name, data, message):
    with pytest.raises(SitemapError, match=message):
        read(shop, name, data)


def test_a_file_that_expands_past_the_limit_is_refused(shop):
    with pytest.raises(SourceError, match="expands to more than"):
        read(shop, "a.xml.gz", gzip.compress(b" " * (32 << 20), 1) * 100)


def test_entities_are_never_loaded_from_outside_or_blown_up(shop):
    (shop.folder / "secret").write_text("hunter2")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (f'<!ENTITY e9 SYSTEM "{(shop.folder / "secret").as_uri()}">', f'<!ENTITY e0 "ha">{laughs}'):
        with pytest.raises(SourceError, match="not well-formed") as caught:
            read(shop, "a.xml", f"<!DOCTYPE urlset [{entities}]><urlset><url><loc>/&e9;</loc></url></urlset>")
        assert "hunter2" not in str(caught.value)


def test_hreflang_links_become_translations_in_the_matching_cultures(shop):
    links = "".join(
        f'<link rel="alternate" hreflang="{c}" href="https://example.com/{p}"/>'
        for c, p in (("EN", "start"), ("de", "anfang"), ("fr", "debut"))
    )
    read(
        shop,
        "a.xml",
        f"<urlset><url><loc>https://example.com/start</loc>{links}</url></urlset>",
        cultures=["en-US", "de-DE"],
    )
    expected = {
        "en-US": "https://example.com/start",
        "de-DE": "https://example.com/anfang",
        "x-default": "https://example.com/start",
    }
    assert {path: page["links"] for path, page in shop.pages().items()} == {"/start": expected, "/anfang": expected}


def test_our_own_export_comes_back_whole_through_its_index(shop, tmp_path):
    video = {
        "thumbnail_loc": "/t",
        "title": "T & U",
        "description": "D",
        "player_loc": "/v",
        "tag": ["a", "b"],
        "restriction": {"relationship": "deny", "value": "GB"},
    }
    row = {
        "lastmod": "2024-03-05",
        "priority": 0.1,
        "images": ["/a?b&c"],
        "videos": [video],
        "news_title": "N",
        "news_date": datetime.now(UTC).isoformat(),
    }
    shop.site({"news": {"name": "Daily"}}, cultures=EN_DE).rows([{"slug": "a&b", **row}]).generate()
    export(shop.site_store, str(tmp_path / "moved"))
    moved = Shop(tmp_path / "moved").site(sources={"items": {"file": "sitemap.xml"}}, cultures=EN_DE).generate()
    assert moved.files() == shop.files()


def test_a_function_may_yield_dicts_and_arrow_batches(shop):
    (shop.folder / "yielding.py").write_text(
        "import datetime, polars\n"
        "def pages():\n"
        "    yield {'Path': '/a', 'lastmod': datetime.date(2024, 3, 25), 'priority': 0.5}\n"
        "    yield {'path': '/b', 'images': ['/i']}\n"
        "    yield polars.DataFrame({'PATH': ['/c']})\n"
    )
    pages = shop.site(sources={"items": {"python": "yielding:pages"}}).generate().pages()
    assert (list(pages), pages["/a"]["lastmod"], len(pages["/b"]["images"])) == (["/a", "/b", "/c"], "2024-03-25", 1)


@pytest.mark.parametrize(
    ("then", "message"),
    [("1 / 0", "failing.py:3 with ZeroDivisionError"), ("yield 5", "gave a int"), ("raise SystemExit", "SystemExit")],
)
def test_a_function_that_fails_half_way_fails_the_run(shop, then, message):
    (shop.folder / "failing.py").write_text(f"def pages():\n    yield {{'path': '/a'}}\n    {then}\n")
    with pytest.raises(SourceError, match=message):
        shop.site(sources={"items": {"python": "failing:pages"}}).generate()


@settings(max_examples=60)
@given(
    st.sampled_from([("a.csv", CSV), ("a.xml", XML), ("a.txt", "/a\n/b\n")]),
    st.integers(0, 250),
    st.integers(0, 9),
    st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b";", b"<url/>", b"<loc/>"]),
)
def test_any_damage_gives_pages_or_a_message(shop, sample, at, length, insert):
    name, data = sample[0], sample[1].encode()
    at %= len(data)
    with suppress(SitemapError):
        assert read(shop, name, data[:at] + insert + data[at + length :])
