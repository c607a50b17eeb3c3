"""Keeps a store in an S3 bucket, on Amazon S3 or a server that speaks its protocol."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from sitemap_pipeline.errors import Conflict, SitemapError, StoreError
from sitemap_pipeline.parallel import CPU_THREADS, IO_THREADS, in_parallel
from sitemap_pipeline.store.base import Listed, Store, Stored
from sitemap_pipeline.store.s3_errors import code_of, explain, status_of

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

T = TypeVar("T")


class Patience(NamedTuple):
    """Patience says how long a silent server is waited for, and how often a request is made."""

    seconds: float
    attempts: int


PATIENT = Patience(seconds=20, attempts=3)
IMPATIENT = Patience(seconds=3, attempts=2)
_RATE_LIMIT_RETRIES = 5


class S3Store(Store):
    """Each key is an object below one prefix of a bucket, and its version is the object's ETag.

    The prefix is put before each key as it stands: with `shop/`, the key `pointer.json` is `shop/pointer.json`.
    `noun` is what error messages call this store. `Store` says what each of its methods promises.
    """

    threads = CPU_THREADS + 2

    def __init__(self, bucket: str, prefix: str = "", *, patience: Patience = PATIENT, noun: str = "store") -> None:
        self.bucket = bucket
        self.prefix = prefix
        self._patience = patience
        self._noun = noun
        self._wants_bare_etags = False

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    def impatient(self) -> "S3Store":
        """Give the same store with short timeouts, for callers that must answer soon, such as the public app."""
        return S3Store(self.bucket, self.prefix, patience=IMPATIENT, noun=self._noun)

    def get(self, key: str) -> Stored | None:
        with self._reporting("read"):
            try:
                found = self._client.get_object(Bucket=self.bucket, Key=self.prefix + key)
            except self._client.exceptions.NoSuchKey:
                return None
            return Stored(found["Body"].read(), found["ETag"])

    def version(self, key: str) -> str | None:
        """Give an object's version, with no download. It is None if the key does not exist."""
        with self._reporting("read"):
            try:
                return self._client.head_object(Bucket=self.bucket, Key=self.prefix + key)["ETag"]
            except ClientError as error:
                if status_of(error) == 404:
                    return None
                raise

    def put(self, key: str, data: bytes) -> None:
        with self._reporting("written"):
            self._put(key, data)

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        self.swap_with_headers(key, data, expected=expected)

    def swap_with_headers(self, key: str, data: bytes, *, expected: str | None, **headers: str) -> str:
        """Swap with further arguments of PutObject, such as ContentType, and give the new version."""
        with self._reporting("written"):
            try:
                if expected is None:
                    return self._put(key, data, IfNoneMatch="*", **headers)
                return self._put_if_match(key, data, expected, **headers)
            except ClientError as error:
                if status_of(error) in (409, 412) or code_of(error) == "NoSuchKey":
                    raise Conflict(f"{key} was changed by someone else.") from None
                raise

    def list(self, folder: str) -> Iterator[Listed]:
        return self._list(folder)

    def list_one_level(self, folder: str) -> Iterator[Listed]:
        """List the keys in a folder, without those in the folders below it."""
        return self._list(folder, Delimiter="/")

    def delete(self, keys: Sequence[str]) -> None:
        # One at a time: some servers reject the checksum that DeleteObjects must carry.
        with self._reporting("cleaned"):
            for _ in in_parallel(self._delete_one, keys, threads=IO_THREADS):
                pass

    @cached_property
    def _client(self) -> "S3Client":
        config = Config(
            connect_timeout=min(self._patience.seconds, 5),
            read_timeout=self._patience.seconds,
            retries={"mode": "standard", "total_max_attempts": self._patience.attempts},
            max_pool_connections=32,
            # Other S3 servers reject the newer checksums, and objects here are named by their own SHA-256.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return boto3.Session().client("s3", config=config)

    def _put(self, key: str, data: bytes, **arguments: Any) -> str:
        request = partial(self._client.put_object, Bucket=self.bucket, Key=self.prefix + key, Body=data, **arguments)
        return _within_rate_limit(request)["ETag"]

    def _put_if_match(self, key: str, data: bytes, etag: str, **headers: str) -> str:
        """Write if the object has this ETag. Ceph turns down the right one in quotes, and from then on gets it bare."""
        if not self._wants_bare_etags:
            try:
                return self._put(key, data, IfMatch=etag, **headers)
            except ClientError as error:
                if status_of(error) != 412 or self.version(key) != etag:
                    raise
        version = self._put(key, data, IfMatch=etag.strip('"'), **headers)
        self._wants_bare_etags = True
        return version

    def _list(self, folder: str, **arguments: Any) -> Iterator[Listed]:
        with self._reporting("listed"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix + folder, **arguments):
                # boto3 takes any web page for an empty listing.
                if "IsTruncated" not in page and "Name" not in page:
                    raise ValueError("the answer is not a listing")
                for found in page.get("Contents", []):
                    key = found["Key"].removeprefix(self.prefix)
                    yield Listed(key, found["LastModified"].timestamp(), found["Size"], found["ETag"])

    def _delete_one(self, key: str) -> None:
        _within_rate_limit(partial(self._client.delete_object, Bucket=self.bucket, Key=self.prefix + key))

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        """Turn any error of boto3's into a StoreError that says "could not be" and then this verb."""
        try:
            yield
        except SitemapError:
            raise
        except Exception as error:  # boto3 passes on the errors of its parsers and of urllib3, which share no class
            raise StoreError(f"The {self._noun} {self} could not be {verb}: {explain(error)}") from None


def _within_rate_limit(request: Callable[[], T]) -> T:
    """Make a request again after a 429, which boto3 does not. Cloudflare R2 takes one write a second for each key."""
    for _ in range(_RATE_LIMIT_RETRIES):
        try:
            return request()
        except ClientError as error:
            if status_of(error) != 429:
                raise
        time.sleep(random.uniform(1, 1.5))
    return request()
