import json
import os
import time

import pytest
from typer.testing import CliRunner

from sitemap_pipeline.cli.main import app
from sitemap_pipeline.errors import ConfigError, Refused, StoreError
from sitemap_pipeline.mirror.updating import export
from sitemap_pipeline_tests.support.mirrors import Bucket, Folder
from sitemap_pipeline_tests.support.shop import ITEMS

FRANCE = {"en": {}, "fr": {"origin": "https://example.fr"}}
TWO_SOURCES = {"items": ITEMS, "static": {"pages": ["/about"]}}
KEY = "private-key-123"


def run_export(shop, *words):
    return CliRunner().invoke(app, ["export", "--site", str(shop.file), *words], catch_exceptions=False)


def test_each_host_has_its_own_files_and_only_ours_are_removed(shop, out):
    shop.site(cultures=FRANCE).ids([1]).generate()
    assert export(shop.site_store, out.address).files == [
        f"{host}{name}"
        for host, code in (("example.fr/", "fr"), ("", "en"))
        for name in ("robots.txt", f"sitemap-items-{code}-1.xml", "sitemap-items.xml", "sitemap.xml")
    ]
    assert out.files()["sitemap-items-en-1.xml"].decode() == shop.files()["sitemap-items-en-1.xml"]
    out.put("sitemap-mine.xml", b"mine")
    export(shop.save(cultures="en").generate().site_store, out.address)
    assert not list((out.root / "example.fr").iterdir()) and out.files()["sitemap-mine.xml"] == b"mine"


def test_nothing_of_someone_elses_is_overwritten_without_force(shop, out):
    for name in ("robots.txt", "sitemap.xml"):
        out.put(name, b"mine")
    with pytest.raises(Refused, match="--force"):
        export(shop.ids([1]).generate().site_store, out.address)
    assert out.everything() == {"robots.txt": b"mine", "sitemap.xml": b"mine"}
    (out.root / "sitemap.xml").unlink()
    assert export(shop.site_store, out.address).kept == ["robots.txt"]
    assert out.files()["robots.txt"] == b"mine"
    assert export(shop.site_store, out.address, force=True).kept == []
    assert out.crawl() == {"https://example.com/p/1"}


@pytest.mark.parametrize("is_swept", [False, True])
@pytest.mark.parametrize("left", [[], ["public"]])
def test_what_went_private_two_days_ago_is_not_exported(shop, out, left, is_swept):
    shop.clock.ahead = -2 * 86_400
    shop.site(sources=TWO_SOURCES, cultures=FRANCE, settings={"urls_per_file": 1})
    export(shop.rows([*left, "private-1", "private-2"]).generate().site_store, out.address)
    shop.rows(left).generate(allow_drop=True)
    shop.clock.ahead = 0
    if is_swept:
        shop.site(sources=TWO_SOURCES | {"static": {"pages": ["/new"]}}, cultures=FRANCE).generate().sweep(grace=0)
    for folder in (out, Folder(shop.folder / "fresh")):
        export(shop.site_store, folder.address)
        assert not any(b"private" in data for data in folder.everything().values())
        assert sum("sitemap-items-" in name for name in folder.files()) == 2 * len(left)
        assert all(name.startswith("example.fr/") for name in folder.files() if "-fr-" in name)


def test_switching_sitemaps_off_takes_an_earlier_export_down(shop, out):
    export(shop.ids([1]).generate().site_store, out.address)
    with pytest.raises(Refused, match=r"serve_sitemaps.*were removed"):
        export(shop.save(serve_sitemaps=False).site_store, out.address)
    assert list(out.files()) == ["robots.txt"] and b"Sitemap:" not in out.files()["robots.txt"]
    with pytest.raises(Refused, match="serve_sitemaps"):
        export(shop.site_store, str(shop.folder / "fresh"))
    assert not (shop.folder / "fresh").exists()


def test_the_key_file_is_written_and_its_name_is_shown_nowhere(shop, out):
    shop.site(cultures=FRANCE).ids([1]).generate().save(indexnow_key=KEY)
    printed = run_export(shop, out.address, "--json").output
    assert json.loads(printed)["urls"] == 2 and KEY not in printed
    holders = {name for name, data in out.everything().items() if KEY.encode() in data}
    assert holders == {f"{KEY}.txt", f"example.fr/{KEY}.txt"}
    export(shop.save(indexnow_key="another-key").site_store, out.address)
    assert not any(KEY in name for name in out.files())


def test_a_bucket_is_exported_to(shop, bucket, monkeypatch):
    monkeypatch.chdir(shop.folder)
    shop.ids([1]).generate()
    assert f"to s3://{bucket}/public/" in run_export(shop, f"s3://{bucket}/public").output
    assert Bucket(bucket).crawl() == {"https://example.com/p/1"}
    with pytest.raises(StoreError, match="NoSuchBucket"):
        export(shop.site_store, "s3://no-such-bucket/public")
    assert not list(shop.folder.glob("s3*"))


@pytest.mark.parametrize(
    "address",
    [
        "gs://b/p",
        "S3://b/p",
        "s3:/b/p",
        "s3://",
        "s3://id:hunter2@b/p",
        "ftp://hunter2@",
        "",
        ".sitemap/store/x",
    ],
)
def test_what_is_no_destination_is_never_taken_for_a_folder(shop, monkeypatch, address):
    monkeypatch.chdir(shop.ids([1]).generate().folder)
    before = set(shop.folder.rglob("*"))
    with pytest.raises(ConfigError, match="The destination") as caught:
        export(shop.site_store, address)
    assert "hunter2" not in str(caught.value) and set(shop.folder.rglob("*")) == before


@pytest.mark.parametrize("name", [None, "shop"])
def test_an_export_of_the_first_release_is_taken_over(shop, out, name):
    for file in ("robots.txt", "sitemap.xml", "sitemap-old-en-1.xml", "../outside.xml"):
        out.put(file, b"old")
    out.put(".sitemap-export", b"robots.txt\nsitemap-old-en-1.xml\nsitemap.xml\n../outside.xml")
    export(shop.site(name=name).ids([1]).generate().site_store, out.address)
    assert out.crawl() == {"https://example.com/p/1"}
    assert "sitemap-old-en-1.xml" not in out.files() and (shop.folder / "outside.xml").exists()


def test_a_files_date_grows_with_each_change_and_does_not_come_from_a_wrong_clock(shop, out):
    shop.clock.ahead = 86_400
    dates = []
    for number in (1, 2):
        export(shop.ids([number]).generate().site_store, out.address)
        dates.append(int((out.root / "sitemap-items-en-us-1.xml").stat().st_mtime))
    assert dates[0] < dates[1] < time.time() + 10


def test_the_web_server_may_read_the_files(shop, out):
    before = os.umask(0o022)
    try:
        export(shop.ids([1]).generate().site_store, out.address)
    finally:
        os.umask(before)
    assert {(out.root / name).stat().st_mode & 0o777 for name in out.files()} == {0o644}
