"""The IAM policies of docs/deploy, as MinIO enforces them."""

import os

import pytest

from sitemap_pipeline.errors import StoreError
from sitemap_pipeline.publication.site_store import open_site
from sitemap_pipeline_tests.support.crawler import InProcess, crawl
from sitemap_pipeline_tests.support.policies import credentials_for


@pytest.mark.parametrize("name", ["shop", None])
def test_the_pipeline_and_the_public_app_each_work_under_their_policy(shop, bucket, name):
    pipeline = credentials_for("pipeline-policy.json", {"my-bucket": bucket})
    server = credentials_for("server-policy.json", {"my-bucket": bucket})

    os.environ.update(pipeline)
    shop.site(name=name, store=f"s3://{bucket}/sitemaps").ids([1]).generate().ids([1, 2]).generate()
    shop.save(indexnow_key="abcd-1234").restore()
    shop.ids([1, 3]).generate()
    assert shop.sweep(grace=0) > 0
    with pytest.raises(StoreError, match="AccessDenied"):
        shop.site(name=name, store=f"s3://{bucket}/other").generate()

    os.environ.update(server)
    site_store = open_site(shop.site(name=name, store=f"s3://{bucket}/sitemaps").file)
    get = InProcess(site_store)
    assert crawl(get) == {"https://example.com/p/1", "https://example.com/p/3"}
    assert get("/abcd-1234.txt").text == "abcd-1234"
    with pytest.raises(StoreError, match="AccessDenied"):
        site_store.store.put("pointer.json", b"")
    with pytest.raises(StoreError, match="AccessDenied"):
        site_store.store.get(next(site_store.store.list("parts/")).key)
