"""A store in an S3 bucket."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sitemap_pipeline.errors import Conflict, StoreError
from sitemap_pipeline.parallel import CPU_THREADS, IO_THREADS, in_parallel
from sitemap_pipeline.store.base import Listed, Store, Stored

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_HINTS = {
    "AccessDenied": " Check the credentials. Reading needs s3:ListBucket too, or a missing key looks forbidden.",
    "NoSuchBucket": " Create the bucket, or mend `store` in the site file.",
}


class S3Store(Store):
    threads = CPU_THREADS + 2

    def __init__(self, bucket: str, prefix: str = "", *, timeout: float = 20) -> None:
        self.bucket = bucket
        self.prefix = prefix
        self._timeout = timeout

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    @cached_property
    def _client(self) -> "S3Client":
        config = Config(
            connect_timeout=min(self._timeout, 5),
            read_timeout=self._timeout,
            retries={"mode": "standard", "total_max_attempts": 3},
            max_pool_connections=32,
            # Other S3 servers reject the newer checksums, and objects here are named by their own SHA-256.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return boto3.Session().client("s3", config=config)

    def get(self, key: str) -> Stored | None:
        with self._reporting("read"):
            try:
                found = self._client.get_object(Bucket=self.bucket, Key=self.prefix + key)
            except self._client.exceptions.NoSuchKey:
                return None
            return Stored(found["Body"].read(), found["ETag"])

    def put(self, key: str, data: bytes) -> None:
        with self._reporting("written"):
            self._client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def swap(self, key: str, data: bytes, *, expected: str | None) -> None:
        condition: dict[str, Any] = {"IfMatch": expected} if expected else {"IfNoneMatch": "*"}
        with self._reporting("written"):
            try:
                self._client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data, **condition)
            except ClientError as error:
                status = error.response["ResponseMetadata"]["HTTPStatusCode"]
                if status in (409, 412) or error.response["Error"].get("Code") == "NoSuchKey":
                    raise Conflict(f"{key} was changed by someone else.") from None
                raise

    def list(self, folder: str) -> Iterator[Listed]:
        with self._reporting("listed"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.bucket, Prefix=self.prefix + folder):
                for found in page.get("Contents", []):
                    key = found["Key"].removeprefix(self.prefix)
                    yield Listed(key, found["LastModified"].timestamp(), found["Size"], found["ETag"])

    def delete(self, keys: Sequence[str]) -> None:
        # One at a time: some servers reject the checksum that DeleteObjects must carry.
        def delete_one(key: str) -> None:
            self._client.delete_object(Bucket=self.bucket, Key=self.prefix + key)

        with self._reporting("cleaned"):
            for _ in in_parallel(delete_one, keys, threads=IO_THREADS):
                pass

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            hint = _HINTS.get(error.response["Error"].get("Code", ""), "") if isinstance(error, ClientError) else ""
            raise StoreError(f"The store {self} could not be {verb}: {str(error).rstrip('.')}.{hint}") from None
