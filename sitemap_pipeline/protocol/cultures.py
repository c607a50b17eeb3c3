"""Where each culture's URLs live, and what search engines call it."""

import re
from dataclasses import dataclass

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import fold, host_of
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import hreflang, urls


@dataclass(frozen=True)
class Culture:
    name: str
    origin: str
    prefix: str
    hreflang: str
    is_default: bool

    @property
    def base(self) -> str:
        return self.origin + self.prefix


def hreflang_codes(site: Site) -> dict[str, str]:
    """Each culture's code, or an error that lists the cultures without a usable one."""
    codes: dict[str, str] = {}
    problems = []
    for name, entry in site.cultures.items():
        written = entry.hreflang or name
        code = hreflang.canonical(written)
        where = site.where("cultures", name, "hreflang")
        if code is None:
            better = hreflang.suggest(written) or "en"
            problems.append(
                f'{where}: search engines do not understand "{written}" as an hreflang code. Give the culture a '
                f"two-letter language with an optional region: {name}: {{hreflang: {better}}}"
            )
        elif code in codes.values():
            other = next(culture for culture in codes if codes[culture] == code)
            problems.append(f'{where}: {name} and {other} share the hreflang code "{code}". Give each its own.')
        else:
            codes[name] = code
    if problems:
        raise ConfigError("\n".join(problems))
    return codes


def subdomain(canonical_origin: str, culture: str) -> str:
    scheme, _, host = canonical_origin.partition("://")
    return f"{scheme}://{fold(culture)}.{host.removeprefix('www.')}"


def resolve_cultures(site: Site, settings: Settings) -> dict[str, Culture]:
    """The enabled cultures, in the site file's order."""
    canonical = settings.canonical_origin
    if canonical is None:
        raise ConfigError(
            f"{site.where('settings')}: canonical_origin is not set. Add it under settings, "
            "or run `sitemap-pipeline settings set canonical_origin=https://example.com`."
        )
    if settings.culture_subdomains and re.fullmatch(r"[\d.]+|\[.*\]", host_of(canonical)):
        raise ConfigError(f"culture_subdomains needs a host name, but canonical_origin is the address {canonical}.")
    codes = hreflang_codes(site)
    cultures = {}
    for name in site.enabled_cultures(settings):
        entry = site.cultures[name]
        if entry.origin:
            origin, prefix = entry.origin, entry.prefix or ""
        elif settings.culture_subdomains:
            origin, prefix = subdomain(canonical, name), ""
        else:
            origin, prefix = canonical, f"/{name}" if entry.prefix is None else entry.prefix
        cultures[name] = Culture(name, origin, urls.encode(prefix), codes[name], name == next(iter(site.cultures)))
    return cultures
