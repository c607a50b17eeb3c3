import pytest

from sitemap_pipeline_tests.support.mirrors import Bucket, Folder, Operations


@pytest.fixture
def out(shop):
    return Folder(shop.folder / "out")


@pytest.fixture(params=["folder", "minio"])
def place(request, out):
    return out if request.param == "folder" else Bucket(request.getfixturevalue("bucket"))


@pytest.fixture
def operations(monkeypatch):
    return Operations(monkeypatch)
