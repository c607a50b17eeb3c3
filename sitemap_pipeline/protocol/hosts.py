"""Hosts that no public crawler should be sent to."""

import ipaddress
import re

from sitemap_pipeline.config.types import host_of

_PRIVATE_SUFFIXES = (".local", ".internal", ".intranet", ".lan", ".corp", ".home", ".home.arpa", ".localdomain")
_STAGING_LABEL = re.compile(r"(^|-)(staging|stage|stg|preprod|uat)\d*($|-)|^(dev|test|qa)\d*$")


def unfit_for_crawlers(origin: str) -> str | None:
    """What kind of non-public host this is, or None."""
    host = host_of(origin)
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        labels = host.split(".")
        if labels[-1] == "localhost":
            return "localhost"
        if len(labels) == 1 or host.endswith(_PRIVATE_SUFFIXES) or "intranet" in labels[:-2]:
            return "an intranet host"
        return "a staging host" if any(map(_STAGING_LABEL.search, labels[:-2])) else None
    if address.is_loopback or address.is_unspecified:
        return "localhost"
    return None if address.is_global else "an intranet host"
