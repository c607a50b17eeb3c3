"""Reads the text with which a user names a folder or a prefix of an S3 bucket."""

import re
from pathlib import Path
from typing import NamedTuple

from sitemap_pipeline.errors import ConfigError

_S3 = re.compile(r"s3://(?P<bucket>[A-Za-z0-9._-]{1,255}|arn:[A-Za-z0-9:._-]+)(?P<path>/[^?\x00-\x1f]*)?")
# A scheme has two letters or more, so that C:/sitemaps is a folder.
_MEANT_AS_A_URL = re.compile(r"\s*(s3:|[a-z][a-z0-9+.-]+:[/\\])", re.IGNORECASE)


class BucketAddress(NamedTuple):
    """A bucket, and a prefix that is empty or ends with a slash."""

    bucket: str
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"


def parse_address(text: str, *, relative_to: Path, what: str) -> Path | BucketAddress:
    """The folder or bucket that a text names. An error starts with `what`, and never repeats the text."""
    if found := _S3.fullmatch(text):
        parts = (found["path"] or "").split("/")
        return BucketAddress(found["bucket"], "".join(f"{part}/" for part in parts if part))
    if not text or "\0" in text or _MEANT_AS_A_URL.match(text):
        raise ConfigError(
            f"{what} must be a folder or s3://bucket/prefix. Credentials and the endpoint go in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    try:
        return relative_to / Path(text).expanduser()
    except RuntimeError:
        raise ConfigError(f"{what} starts with a home folder that cannot be found. Give the whole path.") from None
