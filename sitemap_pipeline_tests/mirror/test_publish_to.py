import os
from hashlib import sha256

import pytest

from sitemap_pipeline.errors import ConfigError, Refused, StoreError
from sitemap_pipeline.mirror.status import mirror_status
from sitemap_pipeline.mirror.updating import export, update_mirror
from sitemap_pipeline_tests.support.crawler import InProcess
from sitemap_pipeline_tests.support.mirrors import Bucket
from sitemap_pipeline_tests.support.policies import credentials_for
from sitemap_pipeline_tests.support.shop import Shop

FRANCE = {"en": {"prefix": ""}, "fr": {"origin": "https://example.fr"}}
ONE_URL_A_FILE = {"urls_per_file": 1}


def chunk(number):
    return f"sitemap-items-en-us-{number}.xml"


def pages(*numbers):
    return {f"https://example.com/p/{number}" for number in numbers}


@pytest.fixture(autouse=True)
def _dates_in_the_past(shop):
    """An index leaves out a date that is still to come, so it would change from one second to the next."""
    shop.clock.ahead = -100


def mirrored(shop, ids):
    return update_mirror(shop.ids(ids).generate(allow_drop=True).site_store)


def test_there_is_nothing_to_do_without_publish_to_or_a_publication(shop, out):
    assert (update_mirror(shop.site_store), mirror_status(shop.site_store)) == (None, None)
    shop.site(publish_to="out")
    assert (update_mirror(shop.site_store), mirror_status(shop.site_store).state) == (None, "waiting")
    assert not out.root.exists()


@pytest.mark.parametrize("cache_seconds", [0, 300])
def test_a_bucket_answers_as_the_app_does(shop, bucket, cache_seconds):
    place = Bucket(bucket)
    shop.site(cultures=FRANCE, publish_to=place.address).save(indexnow_key="abcd-1234", cache_seconds=60)
    mirrored(shop, [1])
    update_mirror(shop.save(cache_seconds=cache_seconds).site_store)
    app, files = InProcess(shop.site_store), place.files()
    assert len(files) == 10
    for name, data in files.items():
        answer, stored = app(f"https://{name}" if "/" in name else f"/{name}"), place.object(name)
        assert (answer.content, answer.headers["content-type"]) == (data, stored["ContentType"])
        assert answer.headers["cache-control"] == stored["CacheControl"]


def test_only_what_changed_is_written_with_chunks_first(shop, place, operations):
    mirrored(shop.site(publish_to=place.address, settings=ONE_URL_A_FILE), [1, 2])
    operations.changes()
    assert mirrored(shop, [1, 2]).written == 0
    assert [each for each in operations.log if each[0] == "write"] == []
    update_mirror(shop.rows(["1", "edited", "3"]).generate().site_store)
    names = [name for _, name in operations.changes()]
    assert names[:2] == [chunk(3), chunk(2)] and set(names[2:]) == {"sitemap.xml", "sitemap-items.xml"}
    assert place.crawl() == pages(1, "edited", 3)


def test_a_name_stays_for_an_hour_after_a_late_mirror_dropped_it(shop, out):
    shop.clock.ahead = -7200
    mirrored(shop.site(publish_to="out", settings=ONE_URL_A_FILE), [1, 2, 3])
    shop.ids([1, 2]).generate()
    for shop.clock.ahead in (0, 3500):
        update_mirror(shop.site_store)
        assert chunk(3) in out.files() and out.crawl() == pages(1, 2)
        assert not any(b"/p/3" in data for data in out.files().values())
    shop.clock.ahead = 3700
    assert update_mirror(shop.site_store).deleted == 1 and chunk(3) not in out.files()


def test_a_restore_takes_the_bad_files_down_at_once(shop, place):
    mirrored(shop.site(publish_to=place.address, settings=ONE_URL_A_FILE), [1])
    mirrored(shop, [1, 2])
    shop.restore()
    assert mirror_status(shop.site_store).state == "behind"
    update_mirror(shop.site_store)
    assert place.crawl() == pages(1) and chunk(2) not in place.files()
    assert mirror_status(shop.site_store).state == "current"


def test_the_switches_and_staging_are_followed(shop, out):
    mirrored(shop.site(publish_to="out").save(indexnow_key="abcd-1234"), [1])
    update_mirror(shop.save(serve_sitemaps=False).site_store)
    assert set(out.files()) == {"robots.txt", "abcd-1234.txt"} and out.crawl() == set()
    update_mirror(shop.save(serve_sitemaps=True, allow_crawling=False).site_store)
    assert "sitemap.xml" in out.files() and out.files()["robots.txt"] == b"User-agent: *\nDisallow: /\n"
    update_mirror(shop.save(allow_crawling=True).site_store)
    assert out.crawl() == pages(1)
    update_mirror(shop.site(publish_to="out", staging_hosts=["example.com"]).site_store)
    assert out.files() == {"robots.txt": b"User-agent: *\nDisallow: /\n"}


def test_compressed_chunks_replace_plain_ones_after_an_hour(shop, bucket):
    place = Bucket(bucket)
    mirrored(shop.site(publish_to=place.address), [1])
    shop.site(publish_to={"to": place.address, "compress": True})
    assert mirror_status(shop.site_store).state == "behind"
    mirrored(shop, [2])
    assert place.crawl() == pages(2) and f"{chunk(1)}.gz<".encode() in place.files()["sitemap.xml"]
    stored = place.object(f"{chunk(1)}.gz")
    assert stored["ContentType"] == "application/gzip" and "ContentEncoding" not in stored
    assert b"/p/2" in place.files()[chunk(1)]
    shop.clock.ahead += 3700
    assert export(shop.site_store, place.address).deleted == 1
    assert {chunk(1), f"{chunk(1)}.gz"} & set(place.files()) == {f"{chunk(1)}.gz"}


def test_what_someone_else_wrote_is_left_alone(shop, place):
    theirs = {"index.html": b"home", "sitemap-blog.xml": b"blog", chunk(9): b"nine"}
    for name, data in theirs.items():
        place.put(name, data)
    mirrored(shop.site(publish_to=place.address), [1])
    theirs |= {"robots.txt": b"from the site's own deployment", "sitemap-items.xml": b"mine now"}
    for name in ("robots.txt", "sitemap-items.xml"):
        place.put(name, theirs[name])
    with pytest.raises(Refused, match=r"sitemap-items\.xml .* was not written by this site"):
        mirrored(shop, [2])
    assert update_mirror(shop.save(serve_sitemaps=False).site_store).kept == ["robots.txt"]
    assert place.files() == theirs
    assert "Your own robots.txt" in mirror_status(shop.site_store).message


def test_a_lost_or_damaged_file_is_written_again(shop, place):
    mirrored(shop.site(publish_to=place.address), [1])
    place.delete("sitemap.xml")
    place.put(chunk(1), b"<urlset")
    assert update_mirror(shop.site_store).written == 2 and place.crawl() == pages(1)


def test_files_whose_dates_were_lost_in_a_copy_are_still_ours(shop, out):
    mirrored(shop.site(publish_to="out"), [1])
    for name in out.everything():
        os.utime(out.root / name, (5, 5))
    assert mirrored(shop, [2]).kept == [] and out.crawl() == pages(2)


@pytest.mark.parametrize("other", [{"environment": "staging"}, {"settings": {"canonical_origin": "https://b.example"}}])
def test_another_environment_or_site_cannot_take_the_destination_over(shop, out, other):
    mirrored(shop.site(publish_to="out"), [1])
    before = out.everything()
    with pytest.raises(Refused, match="another site or environment"):
        mirrored(Shop(shop.folder / "other").site(publish_to=out.address, **other), [2])
    assert out.everything() == before


def test_a_staging_site_on_productions_store_writes_nothing(shop, out):
    shop.ids([1]).generate().site(publish_to="out", environment="staging")
    with pytest.raises(Refused, match="belongs to the environment"):
        update_mirror(shop.site_store)
    assert not out.root.exists() and shop.site_store.store.get("work/mirror.json") is None


def test_a_store_that_was_made_anew_goes_on_in_the_same_destination(shop, out):
    for number in (1, 2, 3):
        mirrored(shop.site(publish_to="out"), [number])
    mirrored(shop.site(publish_to="out", store="new-store"), [4])
    assert out.crawl() == pages(4)


def test_named_sites_below_base_paths_share_a_destination(shop, out):
    for name, base_path in (("docs", "/döcs"), ("blog", "/blog")):
        mirrored(Shop(shop.folder / name).site(name=name, base_path=base_path, publish_to=out.address), [1])
    names = ("sitemap.xml", "sitemap-items.xml", chunk(1))
    assert set(out.files()) == {f"{folder}/{name}" for folder in ("döcs", "blog") for name in names}


def test_hosts_that_differ_only_in_their_port_have_a_folder_each(shop, out):
    cultures = FRANCE | {"de": {"origin": "https://example.fr:8443"}}
    mirrored(shop.site(publish_to="out", cultures=cultures), [1])
    assert {"https_example.fr/sitemap.xml", "https_example.fr_8443/sitemap.xml"} < set(out.files())


def test_a_damaged_chunk_in_the_store_changes_nothing_there(shop, out):
    mirrored(shop.site(publish_to="out", settings=ONE_URL_A_FILE), range(1, 9))
    before = out.files()
    shop.rows("abcdefgh").generate()
    shop.site_store.store.put(shop.manifest.chunks[-1].object_key, b"damaged")
    with pytest.raises(StoreError, match="Generate again"):
        update_mirror(shop.site_store)
    assert out.files() == before and mirror_status(shop.site_store).state == "failed"


def test_an_error_does_not_show_the_key(shop, operations):
    def deny(operation, name, when):
        if name == "abcd-1234.txt" and operation == "write":
            raise StoreError(f"Not authorized on arn:aws:s3:::bucket/{name}.")

    operations.hook = deny
    with pytest.raises(StoreError, match="Not authorized") as caught:
        mirrored(shop.site(publish_to="out").save(indexnow_key="abcd-1234"), [1])
    assert "abcd-1234" not in f"{caught.value} {mirror_status(shop.site_store)}"
    assert "Not authorized" in mirror_status(shop.site_store).message


def test_a_damaged_inventory_needs_force(shop, out):
    mirrored(shop.site(publish_to="out"), [1])
    out.put(".sitemap-export", b'{"items": ')
    with pytest.raises(Refused, match="--force"):
        mirrored(shop, [2])
    export(shop.site_store, out.address, force=True)
    assert out.crawl() == pages(2) and mirror_status(shop.site_store).state == "current"


def test_a_file_is_recognised_by_the_sha256_of_its_bytes(shop, out):
    """The planner relies on that of a public file's digest."""
    mirrored(shop.site(publish_to="out"), [1])
    assert sha256(out.files()["robots.txt"]).hexdigest().encode() in out.everything()[".sitemap-export"]


@pytest.mark.parametrize("address", ["s3://bucket/prefix?key=hunter2", "gs:/bucket"])
def test_a_wrong_address_is_an_error_with_its_line(shop, address):
    with pytest.raises(ConfigError, match=r"sitemap\.yaml:\d+: .*publish_to") as caught:
        shop.site(publish_to=address)
    assert "hunter2" not in str(caught.value)


def test_the_mirrors_policy_is_enough(shop, bucket):
    place = Bucket(bucket)
    os.environ.update(credentials_for("mirror-policy.json", {"my-public-bucket": bucket}))
    mirrored(shop.site(publish_to=place.address), [1])
    assert place.crawl() == pages(1)
    assert update_mirror(shop.save(serve_sitemaps=False).site_store).deleted == 3


@pytest.mark.parametrize("name", ["robots.txt", "example.fr/robots.txt"])
def test_the_robots_file_of_the_site_is_not_replaced_even_by_force(shop, out, name):
    rules = b"User-agent: *\nDisallow: /cart\n"
    (out.root / name).parent.mkdir(parents=True)
    out.put(name, rules)
    mirrored(shop.site(cultures=FRANCE, publish_to="out", robots={"file": f"out/{name}"}), [1])
    assert export(shop.site_store, out.address, force=True).kept == [name]
    update_mirror(shop.save(allow_crawling=False).site_store)
    assert out.files()[name] == rules


@pytest.mark.parametrize("keys", [{"settings": {"allow_crawling": False}}, {"base_path": "/docs"}])
def test_a_mirrored_robots_txt_that_becomes_the_robots_file_is_not_changed_or_deleted(shop, out, keys):
    mirrored(shop.site(publish_to="out", robots={"disallow": ["/cart"]}), [1])
    rules = out.files()["robots.txt"]
    (shop.folder / "link").symlink_to(out.root)
    mirrored(shop.site(publish_to="out", robots={"file": "link/robots.txt"}, **keys), [1])
    assert out.files().get("robots.txt") == rules


@pytest.mark.parametrize(
    "edit",
    [
        {"robots": {"disallow": ["/cart"]}},
        {"robots": {"extra_sitemaps": ["https://example.com/blog.xml"]}},
        {"staging_hosts": ["example.com"]},
        {"settings": {"serve_sitemaps": False}},
        {"settings": {"allow_crawling": False}},
        {"settings": {"indexnow_key": "abcd-1234"}},
    ],
)
def test_an_edit_of_the_site_file_leaves_the_mirror_behind(shop, edit):
    mirrored(shop.site(publish_to="out"), [1])
    assert mirror_status(shop.site(publish_to="out", settings={"batch_size": 100}).site_store).state == "current"
    assert mirror_status(shop.site(publish_to="out", **edit).site_store).state == "behind"
    assert update_mirror(shop.site_store).written
    assert mirror_status(shop.site_store).state == "current"


def test_an_edit_of_the_robots_file_leaves_the_mirror_behind(shop):
    (shop.folder / "rules.txt").write_text("User-agent: *\nDisallow: /cart\n")
    mirrored(shop.site(publish_to="out", robots={"file": "rules.txt"}), [1])
    (shop.folder / "rules.txt").write_text("User-agent: *\nDisallow: /cart\n\nUser-agent: GPTBot\nDisallow: /\n")
    assert mirror_status(shop.reopen().site_store).state == "behind"
