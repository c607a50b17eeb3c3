from urllib.parse import unquote

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from protego import Protego

from sitemap_pipeline.config.site import Robots
from sitemap_pipeline.protocol import robots, url_columns, urls
from sitemap_pipeline.protocol.hosts import unfit_for_crawlers

TEXT = st.text(st.sampled_from("%%%4aF1 /?#&'[ü歯\x00\n+=") | st.characters(codec="utf-8"), max_size=12)


@given(st.lists(TEXT, min_size=1), st.sampled_from([urls.IN_PATH, urls.IN_QUERY_VALUE, urls.IN_REFERENCE]))
def test_a_column_is_encoded_as_single_values_are_and_never_twice(values, safe):
    encoded = url_columns.encode(pl.Series(values), safe)
    assert encoded.to_list() == [urls.encode(value, safe) for value in values]
    assert url_columns.encode(encoded, safe).equals(encoded)
    assert all(unquote(after) == before for before, after in zip(values, encoded, strict=True) if "%" not in before)


@given(st.lists(st.tuples(st.sampled_from(["", "/", "//A.com", "HTTP://a.com:80", "ftp://a.com"]), TEXT), min_size=1))
def test_a_column_is_split_as_single_values_are(pairs):
    values = [(start + rest).strip() for start, rest in pairs]
    origins, paths = url_columns.split(pl.Series(values))
    assert [(origin or None, path) for origin, path in zip(origins, paths, strict=True)] == list(
        map(urls.split, values)
    )


PATTERN = st.builds("/{}{}".format, st.text("ab/*", max_size=4), st.sampled_from(["", "$"]))
PATH = st.text("ab/", max_size=5).map("/{}".format)


@given(
    st.lists(PATTERN, max_size=3),
    st.lists(PATTERN, max_size=3),
    st.sampled_from(["", "/a", "/ab"]),
    st.lists(PATH, min_size=1),
)
def test_our_matching_agrees_with_a_crawlers_reading_of_our_robots_txt(disallow, allow, prefix, paths):
    rules = Robots(disallow=disallow, allow=allow)
    crawler = Protego.parse(robots.text(rules, sitemaps=[]))
    found = url_columns.disallowed(pl.Series(paths), robots.ranked(rules, prefix))
    assert found.to_list() == [not crawler.can_fetch(f"https://example.com{prefix}{path}", "x") for path in paths]


@pytest.mark.parametrize("path", ["/b%C3%BCcher", "/b%c3%bccher", "/%62%C3%BCcher/x"])
def test_a_rule_matches_any_spelling_of_an_escape(path):
    assert not robots.allows(robots.ranked(Robots(disallow=["/bücher"])), path)


@pytest.mark.parametrize("rule", ["/", "/*.xml$", "/sitemap-items-en-us"])
def test_a_broad_rule_does_not_hide_the_sitemaps(rule):
    files = ["/sitemap.xml", "/sitemap-items-en-us-1.xml"]
    crawler = Protego.parse(
        robots.text(Robots(disallow=[rule]), sitemaps=[], own_paths=files, own_patterns=["/sitemap*.xml$"])
    )
    assert all(crawler.can_fetch(f"https://example.com{path}", "x") for path in files)


@pytest.mark.parametrize(
    ("host", "kind"),
    [
        ("localhost:8000", "localhost"),
        ("[::1]", "localhost"),
        ("10.1.2.3", "an intranet host"),
        ("wiki", "an intranet host"),
        ("cms.corp", "an intranet host"),
        ("shop-staging.example.com", "a staging host"),
        ("www.example.com", None),
        ("staging.com", None),
        ("developer.example.com", None),
    ],
)
def test_hosts_that_are_not_public_are_recognised(host, kind):
    assert unfit_for_crawlers(f"https://{host}") == kind
