import os
from contextlib import closing
from uuid import uuid4

import boto3
import psycopg2
import pytest
from hypothesis import HealthCheck, settings

from sitemap_pipeline.store.folder import FolderStore
from sitemap_pipeline.store.s3 import S3Store
from sitemap_pipeline_tests.support import services
from sitemap_pipeline_tests.support.shop import Shop

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_OURS = ("DAGSTER_HOME", "DAGSTER_POSTGRES_URL", "SITEMAP_SITE", "SITEMAP_STORE", "SITEMAP_CELERY_BROKER")
for name in (*_OURS, "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
    os.environ.pop(name, None)
# A test that forgets to name its own S3 server must still stay on loopback.
os.environ.update(services.OFFLINE, AWS_ENDPOINT_URL="http://127.0.0.1:9")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test whose server is not installed is skipped, but never in CI."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(services.Missing) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (item.location[0], item.location[1] + 1, f"Skipped: {call.excinfo.value}")
    return report


@pytest.fixture(autouse=True)
def _own_environment():
    before = dict(os.environ)
    yield
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def postgres_server():
    with services.postgres() as url:
        yield url


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    name = f"test_{uuid4().hex}"
    with closing(psycopg2.connect(postgres_server)) as connection:
        connection.autocommit = True
        connection.cursor().execute(f"create database {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(scope="session")
def mariadb_server():
    with services.mariadb() as url:
        yield url


@pytest.fixture(scope="session")
def minio_server():
    with services.minio() as url:
        yield url


@pytest.fixture
def bucket(minio_server):
    os.environ["AWS_ENDPOINT_URL"] = minio_server
    name = f"test-{uuid4().hex}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return name


@pytest.fixture(params=["folder", "minio"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "store")
    return S3Store(request.getfixturevalue("bucket"), "sitemaps/")
