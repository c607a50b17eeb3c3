"""A folder and a bucket as a static web server sees them, and a hook around each thing that a mirror does to one."""

import gzip
from urllib.parse import unquote, urlsplit

import boto3
import httpx

from sitemap_pipeline.mirror.bucket import BucketDestination
from sitemap_pipeline.mirror.folder import FolderDestination
from sitemap_pipeline_tests.support.crawler import crawl


class Place:
    def files(self):
        """By name, without the mirror's own hidden files."""
        return {name: data for name, data in self.everything().items() if not name.startswith(".sitemap-")}

    def getter(self):
        files = self.files()

        def get(url):
            parts = urlsplit(url)
            folder = "" if parts.hostname == "example.com" else f"{parts.hostname}/"
            data = files.get(folder + unquote(parts.path[1:]))
            if data is None:
                return httpx.Response(404)
            return httpx.Response(200, content=gzip.decompress(data) if url.endswith(".gz") else data)

        return get

    def crawl(self):
        return crawl(self.getter())


class Folder(Place):
    def __init__(self, root):
        self.root, self.address = root, str(root)

    def everything(self):
        files = [path for path in self.root.rglob("*") if path.is_file()]
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in files}

    def put(self, name, data):
        self.root.mkdir(exist_ok=True)
        (self.root / name).write_bytes(data)

    def delete(self, name):
        (self.root / name).unlink()


class Bucket(Place):
    def __init__(self, bucket):
        self.bucket, self.address, self.client = bucket, f"s3://{bucket}/public", boto3.Session().client("s3")

    def everything(self):
        listed = self.client.list_objects_v2(Bucket=self.bucket, Prefix="public/").get("Contents", [])
        names = [each["Key"].removeprefix("public/") for each in listed]
        return {name: self.object(name)["Body"].read() for name in names}

    def object(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=f"public/{name}")

    def put(self, name, data):
        self.client.put_object(Bucket=self.bucket, Key=f"public/{name}", Body=data)

    def delete(self, name):
        self.client.delete_object(Bucket=self.bucket, Key=f"public/{name}")


class Operations:
    """Logs each operation on a destination, and calls `hook(operation, name, when)` before and after it."""

    def __init__(self, monkeypatch):
        self.log, self.hook = [], None
        for kind in (FolderDestination, BucketDestination):
            for operation in ("versions", "version", "read", "write", "delete"):
                monkeypatch.setattr(kind, operation, self._hooked(operation, getattr(kind, operation)))

    def _hooked(self, operation, method):
        def hooked(destination, name, *arguments, **options):
            self.log.append((operation, name))
            if self.hook:
                self.hook(operation, name, "before")
            result = method(destination, name, *arguments, **options)
            if self.hook:
                self.hook(operation, name, "after")
            return result

        return hooked

    def changes(self):
        """The writes and deletions since the last call, without the inventory's."""
        log, self.log = self.log, []
        return [(operation, name) for operation, name in log if operation in ("write", "delete") and name[0] != "."]
