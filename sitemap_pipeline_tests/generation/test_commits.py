"""A set is the current publication's pages plus the reads that its run made or was rightly handed."""

import shutil

import pytest

from sitemap_pipeline.errors import ConfigError, Refused
from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.generation.run import Run
from sitemap_pipeline_tests.support.crawler import InProcess
from sitemap_pipeline_tests.support.shop import EN_DE, ITEMS

TWO = {"static": {"pages": ["/"]}, "items": ITEMS}


def test_rows_that_were_restored_away_do_not_come_back_with_another_sources_run(shop):
    shop.site(sources=TWO).rows(["public"]).generate().rows(["public", "private"]).generate()
    shop.rows(["public"]).restore()
    assert shop.generate(sources=["static"]).paths() == ["/", "/p/public"]


def test_a_refused_read_does_not_go_out_for_the_cultures_that_were_not_read_again(shop):
    shop.site(cultures=EN_DE).ids(range(1000)).generate()
    with pytest.raises(Refused, match="rejected"):
        shop.rows({"id": n, "slug": n if n % 5 else None} for n in range(1000)).generate()
    shop.ids(range(1001)).generate(cultures=["de"])
    assert shop.manifest.counts() == {"items": {"en": 1000, "de": 1001}}


def test_a_read_of_one_culture_is_judged_by_its_own_rejected_rows(shop):
    shop.site(cultures=EN_DE).ids(range(300)).generate()
    with pytest.raises(Refused, match="120 of 300 rows rejected"):
        shop.rows({"id": n, "slug": n if n % 5 > 1 else None} for n in range(300)).generate(cultures=["de"])


def test_a_run_that_has_lost_its_pin_cannot_publish_over_a_restore(shop):
    run = shop.ids([1]).generate().ids([2]).generate().begin()
    reads = shop.rows(["private"]).read(run)
    shop.restore()
    shop.site_store.store.delete([f"pins/{run.id}.json"])
    with pytest.raises(Refused, match="a restore has finished since"):
        building.build_set(Run.begin(shop.site_store, run.id), reads)


def test_a_run_on_a_clock_that_is_ahead_holds_up_no_later_run(shop):
    shop.clock.ahead = 400 * 86_400
    shop.rows(["public", "private"]).generate()
    shop.clock.ahead = 0
    assert shop.rows(["public"]).generate().paths() == ["/p/public"]
    assert shop.site_store.publications.pointer().current.published_at < shop.clock() + 5
    assert max(shop.site_store.publications.current().timeline.changed_at.values()) < shop.clock() + 5
    assert InProcess(shop.site_store)("/sitemap.xml").status_code == 200


@pytest.mark.parametrize(
    ("edit", "path"),
    [
        ({"cultures": {"en-US": {"prefix": "/us"}}}, "/us/p/new"),
        ({"databases": {"main": "sqlite:///copy.db"}}, "/p/new"),
        ({"sources": TWO | {"items": ITEMS | {"exclude": ["/p/x"]}}}, "/p/new"),
        ({"trailing_slash": "always"}, "/p/new/"),
    ],
)
def test_a_source_that_is_published_under_another_recipe_is_read_again(shop, edit, path):
    shop.site(sources=TWO).rows(["old"]).generate().rows(["new"])
    shutil.copy(shop.folder / "shop.db", shop.folder / "copy.db")
    assert path in shop.site(**{"sources": TWO} | edit).generate(sources=["static"]).paths()


def test_what_the_publication_lacks_is_read_too_and_nothing_else(shop):
    shop.site(sources=TWO, cultures=EN_DE).rows(["old"]).save(cultures="en").generate(sources=[])
    shop.rows(["new"]).save(cultures="all").generate(sources=["static"])
    assert shop.paths() == ["/", "/de/", "/de/p/new", "/p/old"]


def test_another_runs_read_is_used_while_it_began_from_the_current_publication(shop):
    reads = shop.ids([1]).generate().ids([2]).read(shop.begin())
    run = shop.ids([3]).begin()
    releasing.publish_set(run, releasing.check_set(run, building.build_set(run, reads)).demand_pass())
    assert shop.paths() == ["/p/2"]


@pytest.mark.parametrize("since", ["publication", "unchanged run", "restore", "refusal", "edit"])
def test_an_outdated_read_or_set_says_when_it_was_made_and_what_to_materialize(shop, since):
    shop.ids(range(200)).generate().ids(range(201)).generate()
    run = shop.rows(["private"]).validated(allow_drop=True)
    candidate, receipt = shop.candidate, shop.receipt
    shop.ids(range(201))
    if since == "refusal":
        assert releasing.check_set(run, candidate).findings
    elif since == "restore":
        shop.restore()
    elif since == "edit":
        shop.site({"path": "/q/{slug}"})
    else:
        shop.ids(range(201 if since == "unchanged run" else 202)).generate()
    for step in (
        lambda later: building.build_set(later, candidate.reads),
        lambda later: releasing.check_set(later, candidate, allow_drop=True),
        lambda later: releasing.publish_set(later, receipt),
    ):
        with pytest.raises(Refused, match=r" at 20\d\d-.* UTC by run .*Materialize the pages assets"):
            step(shop.begin())


@pytest.mark.parametrize(
    ("saved", "edit"),
    [
        ({"sources": "static,items"}, {"sources": {"static": TWO["static"], "products": ITEMS}, "cultures": EN_DE}),
        ({"cultures": "en,de"}, {"sources": TWO, "cultures": {"en": {"prefix": ""}, "de-DE": {}}}),
    ],
)
def test_a_saved_name_that_the_site_file_no_longer_has_is_an_error(shop, saved, edit):
    before = shop.site(sources=TWO, cultures=EN_DE).ids([1]).save(**saved).generate().paths()
    with pytest.raises(ConfigError, match=next(iter(saved))):
        shop.site(**edit).generate()
    assert shop.paths() == before
