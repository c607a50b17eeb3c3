"""This destination lies below a prefix of an S3 bucket."""

from contextlib import AbstractContextManager, nullcontext

from sitemap_pipeline.mirror.destination import Destination, Headers
from sitemap_pipeline.store.addresses import BucketAddress
from sitemap_pipeline.store.base import Stored
from sitemap_pipeline.store.s3 import S3Store


class BucketDestination(Destination):
    """Files as objects in a bucket. A version is an object's ETag, and the server compares it on each write."""

    keeps_cache_control = True

    def __init__(self, address: BucketAddress) -> None:
        self._objects = S3Store(address.bucket, address.prefix, noun="bucket")

    def __str__(self) -> str:
        return str(self._objects)

    def probe(self) -> None:
        self._objects.probe()

    def versions(self, folder: str) -> dict[str, str]:
        return {listed.key: listed.version for listed in self._objects.list_one_level(folder)}

    def version(self, name: str) -> str | None:
        return self._objects.version(name)

    def read(self, name: str) -> Stored | None:
        return self._objects.get(name)

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def write(self, name: str, data: bytes, headers: Headers, *, expected: str | None) -> str:
        return self._objects.swap_with_headers(
            name, data, expected=expected, ContentType=headers.content_type, CacheControl=headers.cache_control
        )

    def delete(self, name: str) -> None:
        self._objects.delete([name])
