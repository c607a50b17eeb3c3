"""The manual's examples run, and its reference says what the code does."""

import json
import os
import re
import runpy

import dagster as dg
import jsonschema
import pytest
import typer.main
import yaml

from sitemap_pipeline import build_definitions
from sitemap_pipeline.cli.main import app
from sitemap_pipeline.config.schema import site_schema
from sitemap_pipeline.config.settings import Settings, spelled, value_range
from sitemap_pipeline.config.site import CultureEntry, Robots, Site
from sitemap_pipeline.config.source import Page, Source
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline.starter.catalogue import write_catalogue
from sitemap_pipeline.validation.gate import CHECKS
from sitemap_pipeline_tests.support import services

DOCS = services.ROOT / "docs"
PAGES = {path.name: path.read_text() for path in [services.ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}
OLD_SITEMAP = (
    '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>https://example.com/a</loc></url></urlset>'
)


def files_in(page):
    """Code blocks whose first line is a comment with a file's name."""
    return re.findall(r"(?s)```\w+\n# ([\w.]+)\n(.*?)```", PAGES[page])


def rows_of(page, heading=None):
    text = PAGES[page].partition(f"## {heading}\n")[2].partition("\n## ")[0] if heading else PAGES[page]
    return {name: rest.split("|") for name, rest in re.findall(r"(?m)^\| `([\w-]+)[^`]*`[^|]*\|(.*)", text)}


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    write_catalogue(file := tmp_path_factory.mktemp("docs") / "catalogue.db")
    return file


@pytest.mark.parametrize(
    ("page", "text"),
    [pytest.param(page, text, id=page) for page in PAGES for name, text in files_in(page) if name == "sitemap.yaml"],
)
def test_a_site_file_publishes_from_every_source(shop, catalogue, page, text):
    os.environ["DATABASE_URL"] = f"sqlite:///{catalogue}"
    for name, content in [("sitemap.xml", OLD_SITEMAP), *files_in(page), ("sitemap.yaml", text)]:
        (shop.folder / name).write_text(content)
    jsonschema.validate(yaml.safe_load(text), json.loads(site_schema()))
    shop.site_store = open_site(shop.file)
    assert {chunk.source for chunk in shop.generate().manifest.chunks} == set(shop.site_store.site.sources)
    assert not any(shop.activity(source).rejected for source in shop.site_store.site.sources)


@pytest.mark.parametrize(
    ("model", "page", "heading"),
    [
        (Site, "site-file.md", "Top level"),
        (CultureEntry, "site-file.md", "A culture"),
        (Source, "site-file.md", "A source"),
        (Page, "site-file.md", "A page in `pages`"),
        (Robots, "site-file.md", "Robots"),
        (Settings, "settings.md", None),
    ],
)
def test_the_reference_has_each_key_with_its_default(model, page, heading):
    rows = rows_of(page, heading)
    assert rows.keys() == model.model_fields.keys()
    for name, field in model.model_fields.items():
        if isinstance(field.default, str | int | float | list) and field.default != []:
            assert rows[name][0].strip() == f"`{spelled(field.default)}`"
        assert model is not Settings or (value_range(name) or "") in rows[name][1]


def test_every_command_and_check_is_listed():
    assert rows_of("commands.md").keys() >= typer.main.get_command(app).commands.keys()
    assert rows_of("operating.md", "The gate").keys() == CHECKS.keys()


def test_the_shipped_schema_is_current():
    assert (DOCS / "sitemap.schema.json").read_text() == site_schema(), "Run `sitemap-pipeline schema` into it."


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = services.ROOT if page == "README.md" else DOCS
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = folder / (name or page)
        assert target.exists()
        headings = re.findall("(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_launchpad_examples_and_the_code_location_load(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    (shop.folder / "definitions.py").write_text(dict(files_in("operating.md"))["definitions.py"])
    dg.Definitions.validate_loadable(runpy.run_path("definitions.py")["defs"])
    examples = re.findall(r"(?s)```yaml\n(ops:.*?)```", PAGES["operating.md"])
    for job, text in zip(("save_settings", "generate_sitemap"), examples, strict=True):
        dg.validate_run_config(build_definitions(shop.file).resolve_job_def(job), yaml.safe_load(text))
