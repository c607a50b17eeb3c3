"""A site's own robots.txt decides which pages are left out."""

import pytest

from sitemap_pipeline.errors import ConfigError

SLUGS = ["a", "a/open", "b", "c.pdf"]


def with_robots(shop, text):
    (shop.folder / "robots.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return shop.site({"path": "/{slug}"}, robots={"file": "robots.txt"})


@pytest.mark.parametrize(
    ("text", "left_out"),
    [
        ("User-agent: *\nDisallow: /a\nAllow: /a/open\nDisallow: /*.pdf$", "/a /c.pdf"),
        ("User-agent: GPTBot\nDisallow: /\n\nUser-agent: *\nDisallow: /b", "/b"),
        ("User-agent: *\nDisallow: /a\n\nUser-agent: Bingbot\nUser-agent: googlebot/2.1\nDisallow: /b", "/b"),
        ("User-agent: *\nDisallow: /\nUser-agent: Googlebot\nDisallow:", ""),
        ("User-agent: Googlebot-Image\nDisallow: /\nUser-agent: *\nDisallow: /b", "/b"),
        ("User-agent: Googlebot\nDisallow: /b\nUser-agent: A\nDisallow: /\nUser-agent: Googlebot\nAllow: /b", ""),
        ("User-agent: *\nCrawl-delay: 5\n\nUser-agent: Other\nDisallow: /b", "/b"),
        ("Disallow: /a\nUser-agent: *\nDisallow: a\nSitemap: https://example.com/x.xml\nDisallow: /b", "/b"),
        ("\ufeff# <ours>\r\nUSER-AGENT : * # all\r\n\tDissallow:/b # not /a\rDisallow /c", "/b /c.pdf"),
        ("# Nothing is forbidden.\n", ""),
    ],
)
def test_the_longest_match_in_googlebots_group_decides(shop, text, left_out):
    with_robots(shop, text).rows(SLUGS).generate()
    assert [f"/{slug}" for slug in SLUGS if f"/{slug}" not in shop.paths()] == left_out.split()
    assert shop.site_store.site.robots.text == text.removeprefix("\ufeff")


def test_an_edit_of_the_file_shapes_the_next_run(shop):
    with_robots(shop, "User-agent: *\nDisallow: /a").rows(["a", "b"]).generate()
    assert with_robots(shop, "User-agent: *\nDisallow: /b").generate().paths() == ["/a"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n<!DOCTYPE html><html><body>User-agent: *</body></html>", "is HTML"),
        ("User-agent: *\nDisallow: /a\n<br>", "is HTML"),
        ("404 page not found", "User-agent line"),
        ("Disallow: /a", "User-agent line"),
        ("{\\rtf1\\ansi\nUser-agent: *\\\n}", "not plain text"),
        ("User-agent: *".encode("utf-16"), "UTF-8"),
        ("User-agent: *".encode("utf-16-le"), "UTF-8"),
        ("User-agent: *\n" + "# long\n" * 80_000, "500 KiB"),
    ],
    ids=lambda value: repr(value)[:25],
)
def test_a_file_that_is_not_a_robots_txt_is_an_error_with_its_line(shop, text, message):
    with pytest.raises(ConfigError, match=rf"sitemap.yaml:\d+: .*{message}"):
        with_robots(shop, text)


def test_a_missing_file_is_an_error_with_its_line(shop):
    with pytest.raises(ConfigError, match=r"sitemap.yaml:9: the robots file gone.txt cannot be read"):
        shop.site(robots={"file": "gone.txt"})
