from dataclasses import replace

import pytest

from sitemap_pipeline.inspection import audit_pages
from sitemap_pipeline.inspection.audit import audit
from sitemap_pipeline.protocol import xml
from sitemap_pipeline_tests.support.shop import ORIGIN
from sitemap_pipeline_tests.support.website import DEAD, GOOD, robots

XML = {"Content-Type": "application/xml"}
STATIC = [f"/static/{number}" for number in range(10)]


def urlset(paths):
    entries = "".join(f"<url><loc>{ORIGIN}{path}</loc></url>\n" for path in paths)
    return 200, XML, xml.URLSET_START + entries.encode() + xml.URLSET_END


@pytest.fixture
def run(web, monkeypatch):
    monkeypatch.setattr(audit_pages, "PACE", replace(audit_pages.PACE, pause_seconds=0))
    files = {f"/products-{file}.xml": urlset(f"/p/{file}-{row}" for row in range(500)) for file in range(4)}
    files["/static.xml"] = urlset(STATIC)
    web.pages |= files | {"/sitemap.xml": (200, XML, xml.index((ORIGIN + path, 1_700_000_000) for path in files))}
    web.otherwise = GOOD
    return lambda pages: audit([f"{ORIGIN}/sitemap.xml"], pages=pages, connect_to=web.address)


def products(web):
    return {path for path in web.take_paths() if path.startswith("/p/")}


def test_dead_pages_of_a_small_file_are_found_and_each_audit_takes_other_pages(web, run):
    web.has(STATIC[:6], DEAD)
    found = run(20)
    assert (found["pages_checked"], found["errors"]) == (20, 6)
    first = products(web)
    assert {path[3] for path in first} == set("0123")
    assert any(run(20) and products(web) != first for _ in range(5))


def test_pages_that_robots_txt_keeps_from_us_are_one_warning(web, run):
    web.has(["/robots.txt"], robots("User-agent: sitemap-pipeline-audit\nDisallow: /p/"))
    found = run(20)
    assert (found["pages_checked"], found["errors"], products(web)) == (10, 0, set())
    (finding,) = [each for each in found["findings"] if each["rule"] == "not-followed"]
    assert "and 9 more were not checked" in finding["message"]
