"""The fast reader must never pass what lxml and the schemas refuse, and must read the same entries."""

import gzip
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitemap_pipeline.protocol import hreflang, xml
from sitemap_pipeline.protocol.cultures import Culture
from sitemap_pipeline.protocol.iso_codes import LANGUAGES
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.validation.document import parse
from sitemap_pipeline.validation.grammar import Grammar
from sitemap_pipeline.validation.scan import Scanner, lines_of

EN, DE = (Culture(code, "https://example.com", f"/{code}", code, code == "en") for code in ("en", "de"))
VIDEO = "<video:thumbnail_loc>https://a.com/t</video:thumbnail_loc><video:title>ü</video:title><video:description>d</video:description><video:player_loc>https://a.com/p</video:player_loc>"
EXTRAS = [
    "",
    "<image:image><image:loc>https://a.com/i?a&amp;b</image:loc></image:image>",
    f"<video:video>{VIDEO}<video:category>left to lxml</video:category></video:video>",
    f"<video:video>{VIDEO}</video:video>",
    "",
]
# Without the videos, the grammar accepts every line.
LAYOUTS = [EXTRAS, [each for each in EXTRAS if "video" not in each]]


def chunk(culture, extras=EXTRAS):
    lines = [
        f"<url><loc>{culture.base}/{n}%C3&amp;</loc><lastmod>2024-02-29T23:59:59Z</lastmod><changefreq>daily</changefreq><priority>0.5</priority>"
        + "".join(
            f'<xhtml:link rel="alternate" hreflang="{code}" href="{each.base}/{n}%C3&amp;"/>'
            for code, each in (("de", DE), ("en", EN), ("x-default", EN))
        )
        + f"{extra}</url>\n"
        for n, extra in enumerate(extras)
    ]
    return xml.URLSET_START + "".join(lines).encode() + xml.URLSET_END


def planned(culture):
    return Chunk.model_construct(source="items", culture=culture.name, number=1, size=0)


def scan(scanner, data, culture):
    document, size = scanner.scan(planned(culture), gzip.compress(data), culture)
    assert size == len(data)
    return document


def english_first(extras=EXTRAS):
    scanner = Scanner(["en", "de"])
    assert not scan(scanner, chunk(EN, extras), EN).findings
    return scanner


def agree(data, extras=EXTRAS, *, after_english):
    scanner = english_first(extras) if after_english else Scanner(["en", "de"])
    fast, whole = scan(scanner, data, DE), parse(data, planned(DE).name)
    assert fast.findings == whole.findings
    for column in ("loc", "links", "all_links", "news_date"):
        assert fast.entries[column].to_list() == whole.entries[column].to_list()
    assert (fast.entries["own"] <= whole.entries["own"]).all()
    return fast


@pytest.mark.parametrize("extras", LAYOUTS)
@pytest.mark.parametrize("after_english", [False, True])
def test_a_right_file_takes_the_fast_way(extras, after_english):
    document = agree(chunk(DE, extras), extras, after_english=after_english)
    assert "text" in document.entries.columns and document.entries["own"].to_list() == [1] * len(extras)


def test_links_are_alike_only_if_every_line_has_its_own_path_in_each():
    def tails(data):
        return lines_of(data).str.strip_prefix(f"<url><loc>{DE.base}")

    grammar, data = Grammar(["en", "de"]), chunk(DE, LAYOUTS[1])
    assert grammar.read(tails(data)).links_are_alike
    for number in (0, 1):
        translated = grammar.read(tails(data.replace(f"/en/{number}%C3".encode(), b"/en/other")))
        assert translated.accepted.all() and not translated.links_are_alike


@pytest.mark.parametrize("byte", [b"", b"9", b"<", b" ", b"\xff"])
@pytest.mark.parametrize("extras", LAYOUTS)
def test_a_change_of_any_one_byte_of_a_plain_line_is_read_the_same(extras, byte):
    data = chunk(DE, extras)
    start, end = list(re.finditer(rb"<url>.*\n", data))[1].span()
    for at in range(start, end):
        damaged = data[:at] + byte + data[at + 1 :]
        agree(damaged, after_english=False)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (b'"en" href', b'"xx" href'),
        (b'"en" href', b'"de" href'),
        (b'href="https://', b'href="https:/'),
        (b"/de/", b"/d e/"),
        (b'"/><xhtml', b'"/> x<xhtml'),
    ],
)
def test_a_fault_in_the_links_of_every_line_is_read_the_same(right, wrong):
    assert agree(chunk(DE, LAYOUTS[1]).replace(right, wrong), after_english=False).findings


@pytest.mark.parametrize(
    "harm",
    [lambda z: z[:-1], lambda z: z[:-20], lambda z: z + b"x", lambda z: z[:-8] + bytes(4) + z[-4:]],
    ids=["end cut", "data cut", "more after it", "wrong checksum"],
)
def test_damaged_gzip_is_refused_though_its_text_matches_another_cultures(harm):
    with pytest.raises(ValueError, match="gzip"):
        english_first().scan(planned(DE), harm(gzip.compress(chunk(DE))), DE)


PIECES = [
    b"<!--",
    b"-->",
    b"<![CDATA[",
    b"]]>",
    b"\n",
    b"\r",
    b"\r\n",
    b"&",
    b"&lt;",
    b"&#1;",
    b"%",
    b"'",
    b'"',
    b"</url><url>",
    b"</url>\n<url>",
    b"<loc/>",
    "ü".encode(),
    b"\x00",
    b"1",
]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, len(chunk(DE))), st.integers(0, 12), st.sampled_from(PIECES)), max_size=2),
    st.booleans(),
    st.sampled_from(LAYOUTS),
)
def test_any_edits_are_read_the_same(edits, after_english, extras):
    data = chunk(DE, extras)
    for at, length, piece in edits:
        data = data[:at] + piece + data[at + length :]
    agree(data, extras, after_english=after_english)


def test_a_comment_cannot_hide_accepted_lines():
    data = chunk(DE).replace(b"</url>", b"<!--</url>", 1).replace(b"<video:video>", b"--><video:video>")
    assert agree(data, after_english=False).entries.height == len(EXTRAS) - 2


def test_a_line_with_very_many_long_links_is_left_to_the_grammar():
    codes = sorted(LANGUAGES)
    links = "".join(f'{hreflang.link_start(code)}https://example.com/{code}/{"x" * 400}"/>' for code in codes)
    swapped = links.replace('"de"', '"?"').replace('"en"', '"de"').replace('"?"', '"en"')
    images = "<image:image><image:loc>https://a.com/i</image:loc></image:image>" * 1001
    tails = pl.Series([f"/a</loc>{middle}</url>" for middle in (links, swapped, links + links, images)])
    assert Grammar(codes).read(tails).accepted.to_list() == [True, False, False, False]
