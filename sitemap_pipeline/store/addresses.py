"""Reads the text with which a user names a folder or a prefix of an S3 bucket."""

import re
from os.path import realpath
from pathlib import Path
from typing import NamedTuple

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError

_S3 = re.compile(r"s3://(?P<bucket>[A-Za-z0-9._-]{1,255}|arn:[A-Za-z0-9:._-]+)(?P<path>/[^?\x00-\x1f]*)?")
# A scheme has two letters or more, so that C:/sitemaps is a folder.
_MEANT_AS_A_URL = re.compile(r"\s*(s3:|[a-z][a-z0-9+.-]+:[/\\])", re.IGNORECASE)


class BucketAddress(NamedTuple):
    """This names a bucket, and a prefix in it that is empty or ends with a slash."""

    bucket: str
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"


def store_address(site: Site) -> Path | BucketAddress:
    """Tell where the site file's `store` is. A named site uses a folder below it."""
    return parse_address(site.store, relative_to=site.file.parent, what=f"{site.where('store')}: store")


def mirror_address(site: Site) -> Path | BucketAddress | None:
    """Tell where the site file's `publish_to` is, if it has one."""
    if site.publish_to is None:
        return None
    what = f"{site.where('publish_to')}: publish_to"
    return parse_address(site.publish_to.to, relative_to=site.file.parent, what=what)


def lies_in(inner: Path | BucketAddress, outer: Path | BucketAddress) -> bool:
    """Tell whether one address is the other, or is below it."""
    if isinstance(inner, Path) and isinstance(outer, Path):
        return Path(realpath(inner)).is_relative_to(realpath(outer))
    if isinstance(inner, BucketAddress) and isinstance(outer, BucketAddress):
        return inner.bucket == outer.bucket and inner.prefix.startswith(outer.prefix)
    return False


def parse_address(text: str, *, relative_to: Path, what: str) -> Path | BucketAddress:
    """Give the folder or bucket that a text names. An error starts with `what`, and never repeats the text."""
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
