import os

import boto3
import pytest

from sitemap_pipeline_tests.support.mirrors import Bucket, Folder, Operations


@pytest.fixture(scope="session")
def boto3_sessions():
    return {}


@pytest.fixture(autouse=True)
def _one_session_for_each_user(monkeypatch, boto3_sessions):
    """Each update opens its bucket anew, and each new boto3 session would parse the model of S3's API again."""
    new_session = boto3.Session

    def session():
        user = os.environ.get("AWS_ACCESS_KEY_ID"), os.environ.get("AWS_SECRET_ACCESS_KEY")
        if user not in boto3_sessions:
            boto3_sessions[user] = new_session()
        return boto3_sessions[user]

    monkeypatch.setattr(boto3, "Session", session)


@pytest.fixture
def out(shop):
    return Folder(shop.folder / "out")


@pytest.fixture(params=["folder", "minio"])
def place(request, out):
    return out if request.param == "folder" else Bucket(request.getfixturevalue("bucket"))


@pytest.fixture
def operations(monkeypatch):
    return Operations(monkeypatch)
