"""This module recognises hosts that no public crawler should be sent to."""

import ipaddress
import re

from sitemap_pipeline.config.types import host_of

_PRIVATE_SUFFIXES = (".local", ".internal", ".intranet", ".lan", ".corp", ".home", ".home.arpa", ".localdomain")
_STAGING_LABEL = re.compile(r"(^|-)(staging|stage|stg|preprod|uat)\d*($|-)|^(dev|test|qa)\d*$")


def unfit_for_crawlers(origin: str) -> str | None:
    """Say in words what kind of host an origin has if it is not public, and return None if it is.

    `http://127.0.0.1` is "localhost", `https://wiki.corp` "an intranet host", and `https://stg.example.com` "a staging
    host". Only a subdomain marks staging, so `https://stage.com` is public.
    """
    host = host_of(origin)
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return _unfit_name(host)
    if address.is_loopback or address.is_unspecified:
        return "localhost"
    return None if address.is_global else "an intranet host"


def _unfit_name(host: str) -> str | None:
    labels = host.split(".")
    subdomains = labels[:-2]
    if labels[-1] == "localhost":
        return "localhost"
    if len(labels) == 1 or host.endswith(_PRIVATE_SUFFIXES) or "intranet" in subdomains:
        return "an intranet host"
    return "a staging host" if any(map(_STAGING_LABEL.search, subdomains)) else None
