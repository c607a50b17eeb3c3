from sitemap_pipeline.orchestration import launching
from sitemap_pipeline_tests.support.faults import contents


def test_the_store_and_dagsters_state_stay_bounded_over_200_publications(shop, dagster):
    def sizes():
        files = [file for file in (shop.folder / ".sitemap").rglob("*") if file.is_file() and ".db-" not in file.name]
        return dagster().instance.get_runs_count(), len(contents(shop.home.store)), sum(f.stat().st_size for f in files)

    seen = []
    shop.site(settings={"history_days": 1, "urls_per_file": 2})
    for number in range(1, 201):
        shop.ids(range(number, number + 1 + number % 5))
        assert launching.generate(dagster())["status"] == "published"
        if number % 20 == 0:
            shop.clock.ahead += 2 * 86_400
            dagster().housekeep()
            seen.append(sizes())
    print(seen)
    assert {runs for runs, _, _ in seen} == {2}
    assert seen[-1][1] <= seen[0][1] + 2 and seen[-1][2] < 1.5 * seen[0][2]
