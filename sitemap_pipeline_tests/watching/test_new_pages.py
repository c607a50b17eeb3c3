import pytest

from sitemap_pipeline.errors import Refused
from sitemap_pipeline.generation import building, releasing
from sitemap_pipeline.validation import differences
from sitemap_pipeline.watching.health import check_health
from sitemap_pipeline.watching.new_pages import check_new_pages
from sitemap_pipeline_tests.support.shop import EN_DE
from sitemap_pipeline_tests.support.website import DEAD, GOOD, page, redirect


def paths(ids):
    return [f"/p/{number}" for number in ids]


def checked(shop, **options):
    return check_new_pages(shop.validated(**options), shop.receipt)


def test_a_wrong_template_is_refused_and_no_other_run_can_publish_its_reads(shop, web):
    web.has(paths(range(15)))
    shop.ids(range(15)).generate().site({"path": "/product/{slug}"}, page_checks=web.checks())
    example = r"10 of 10 new pages failed, such as https://example.com/product/(\d+) \(row \1\): it answers 404"
    with pytest.raises(Refused, match=example):
        checked(shop).demand_pass()
    with pytest.raises(Refused, match="refused that read"):
        releasing.publish_set(shop.begin(), shop.receipt)
    with pytest.raises(Refused, match="refused that read"):
        building.build_set(shop.begin(), shop.candidate.reads)
    assert shop.paths() == sorted(paths(range(15)))


def test_a_first_publication_is_checked_and_a_second_try_gets_the_same_pages(shop, web):
    shop.ids(range(100)).site(page_checks=web.checks())
    assert checked(shop).problems
    first = web.take_paths()
    assert checked(shop).problems
    assert sorted(web.take_paths()) == sorted(first)


def test_only_new_urls_are_requested(shop, web):
    shop.ids(range(0, 600, 2)).site(page_checks=web.checks(), settings={"urls_per_file": 100}).generate()
    assert checked(shop).samples == []
    assert web.requests == []
    web.has(paths([1, 301, 999]))
    answer = checked(shop.ids([*range(0, 600, 2), 1, 301, 999]))
    assert (answer.problems, answer.warnings) == ([], [])
    assert sorted(web.take_paths()) == paths([1, 301, 999])


def test_only_the_sampled_files_are_read(shop, web, monkeypatch):
    shop.ids([0]).site(page_checks=web.checks(sample=2), settings={"urls_per_file": 100}).generate()
    read, original = [], differences.published_entries
    monkeypatch.setattr(differences, "published_entries", lambda *given: read.append(given) or original(*given))
    checked(shop.ids(range(1000)))
    assert len(read) == len(web.take_paths()) == 2


@pytest.mark.parametrize(
    "bad",
    [DEAD, redirect("/"), page('<meta name="robots" content="noindex">'), page('<link rel="canonical" href="/">')],
)
def test_the_allowed_share_passes_with_a_warning_and_one_page_more_does_not(shop, web, bad):
    web.has(paths(range(10))).has(paths([3, 4]), bad)
    answer = checked(shop.ids(range(10)).site(page_checks=web.checks()))
    answer.demand_pass()
    assert "2 of 10 new pages failed" in answer.warnings[0]
    web.has(paths([5]), bad)
    assert "3 of 10 new pages failed" in checked(shop).problems[0]


def test_a_small_source_is_judged_by_itself(shop, web):
    web.has(paths(range(100)))
    sources = {"items": {"query": "select * from items", "key": "id", "path": "/p/{slug}"}, "static": {"pages": ["/a"]}}
    (problem,) = checked(shop.ids(range(100)).site(page_checks=web.checks(), sources=sources)).problems
    assert problem.startswith('Source "static": 1 of 1')


@pytest.mark.parametrize(("percent", "problems"), [(60, ['Source "items" in de: 5 of 5']), (100, [])])
def test_a_culture_whose_pages_are_all_bad_is_refused_by_itself(shop, web, percent, problems):
    web.has(paths(range(50)))
    shop.ids(range(50)).site(cultures=EN_DE, page_checks=web.checks(max_failed_percent=percent))
    assert [problem.partition(" new")[0] for problem in checked(shop).problems] == problems


@pytest.mark.parametrize("where", ["otherwise", "robots"])
@pytest.mark.parametrize("answer", [(503, {}, b""), (429, {}, b""), lambda stream: None])
def test_a_site_that_is_down_or_limits_us_is_a_warning(shop, web, where, answer):
    web.has(["/robots.txt"] if where == "robots" else paths(range(10)), answer)
    run = shop.ids(range(10)).site(page_checks=web.checks()).validated()
    found = check_new_pages(run, shop.receipt)
    found.demand_pass()
    assert "10 of 10 pages were not checked" in found.warnings[0]
    assert releasing.publish_set(run, shop.receipt)


def test_one_dead_page_on_a_failing_site_is_no_verdict_but_many_are(shop, web):
    web.otherwise = (500, {}, b"")
    shop.ids(range(18)).site(page_checks=web.checks(sample=18))
    web.has(paths([0]), DEAD)
    assert not checked(shop).problems
    web.has(paths(range(3)), DEAD)
    assert checked(shop).problems


def test_nothing_is_requested_unless_the_site_file_asks(shop, web):
    web.otherwise = GOOD
    shop.ids(range(3)).site(settings={"canonical_origin": f"http://{web.address}"})
    assert checked(shop) is None
    assert check_health(shop.generate().site_store, print) is None
    assert checked(shop.ids(range(6)).site(page_checks=web.checks(before_publishing=False)), allow_drop=True) is None
    assert web.requests == []


@pytest.mark.parametrize("sample", [3, 12])
def test_a_culture_with_too_few_pages_in_the_sample_gets_a_second_look(shop, web, sample):
    web.has(paths(range(50))).has(f"/fr{path}" for path in paths(range(50)))
    checks = web.checks(sample=sample, max_failed_percent=40)
    (problem,) = checked(shop.ids(range(50)).site(cultures=EN_DE | {"fr": {}}, page_checks=checks)).problems
    assert problem.startswith('Source "items" in de:')


def test_a_second_look_clears_a_culture_whose_only_sampled_page_was_dead(shop, web):
    shop.ids(range(50)).site(cultures=EN_DE, page_checks=web.checks(sample=2, max_failed_percent=50))
    web.otherwise = GOOD
    checked(shop)
    web.has([path for path in web.take_paths() if path.startswith("/de/")], DEAD)
    answer = checked(shop)
    assert answer.problems == []
    assert len(answer.samples[0].failed) == 1


@pytest.mark.parametrize(("where", "status"), [("pages", 429), ("pages", 500), ("robots", 503)])
def test_a_refusal_stands_while_the_site_gives_no_verdict(shop, web, where, status):
    shop.ids(range(100)).site(page_checks=web.checks())
    assert checked(shop).problems
    web.otherwise = (status, {}, b"")
    if where == "robots":
        web.has(["/robots.txt"], (status, {}, b""))
    for rows in (100, 137):
        (problem,) = checked(shop.ids(range(rows))).problems
        assert "refused before" in problem


@pytest.mark.parametrize("mend", ["template", "pages", "limit"])
def test_a_refusal_that_was_mended_does_not_stand_while_the_site_is_down(shop, web, mend):
    shop.ids(range(100)).site(page_checks=web.checks())
    assert checked(shop).problems
    if mend == "template":
        shop.site({"path": "/right/{slug}"}, page_checks=web.checks())
    elif mend == "limit":
        shop.site(page_checks=web.checks(max_failed_percent=100))
    else:
        web.otherwise = GOOD
        assert not checked(shop).problems
    web.otherwise = (503, {}, b"")
    answer = checked(shop)
    assert answer.problems == []
    assert "pages_answer lets such pages pass" in answer.warnings[0]


def test_page_health_does_not_repeat_the_pages_of_a_first_publication(shop, web):
    web.otherwise = GOOD
    run = shop.ids(range(100)).site(page_checks=web.checks()).validated()
    check_new_pages(run, shop.receipt)
    before_publishing = web.take_paths()
    releasing.publish_set(run, shop.receipt)
    check_health(run.site_store, print)
    assert not set(before_publishing) & set(web.take_paths())


@pytest.mark.parametrize("status", [429, 503])
def test_page_health_leaves_alone_a_host_that_pages_answer_gave_up_on_but_only_once(shop, web, status):
    web.otherwise = (status, {}, b"")
    run = shop.ids(range(100)).site(page_checks=web.checks(sample=30)).validated()
    check_new_pages(run, shop.receipt)
    releasing.publish_set(run, shop.receipt)
    web.take_paths()
    web.otherwise = GOOD
    assert "30 of 30 pages were not checked" in check_health(run.site_store, print).warnings[0]
    assert web.requests == []
    assert check_health(run.site_store, print).samples[0].good_percent == 100
