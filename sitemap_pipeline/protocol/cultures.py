"""This module works out where each culture's URLs live, and what search engines call it."""

import re
from dataclasses import dataclass

from sitemap_pipeline.config.settings import Settings
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.config.types import CHOOSER, fold, host_of
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol import hreflang, urls


@dataclass(frozen=True)
class Culture:
    """This is a culture as the site file and the settings together place it. `resolve_cultures` makes them.

    A page's URL is the `origin`, the `prefix` and the page's path: `https://example.com`, `/de` and `/kontakt`.
    """

    name: str
    origin: str
    prefix: str
    """This is all that stands between the origin and a page's path, encoded. It starts with `base_path`."""
    hreflang: str
    is_default: bool
    """If this is true, x-default links name this culture's version of a page that has no language chooser."""
    more_codes: tuple[str, ...] = ()
    """These are the hreflang codes after the first, where one URL stands under several."""
    base_path: str = ""
    fallbacks: tuple[str, ...] = ()
    """Where this culture has no row or path template, it uses those of these cultures, nearest first."""
    root_slash: bool = True
    """If this is true, the page `/` keeps its slash after the prefix, as in `/de/`."""

    @property
    def base(self) -> str:
        return self.origin + self.prefix

    @property
    def codes(self) -> tuple[str, ...]:
        return self.hreflang, *self.more_codes


def chooser_culture(canonical_origin: str, base_path: str) -> Culture:
    """Make the stand-in culture that lists language choosers. It is on the canonical host, with no prefix."""
    base_path = urls.encode(base_path)
    return Culture(CHOOSER, canonical_origin, base_path, hreflang.DEFAULT, is_default=False, base_path=base_path)


def all_hreflang_codes(site: Site) -> dict[str, tuple[str, ...]]:
    """Return each culture's codes. Raises a ConfigError that lists all those which cannot be used."""
    owners: dict[str, str] = {}
    codes: dict[str, tuple[str, ...]] = dict.fromkeys(site.cultures, ())
    problems = []
    for name, entry in site.cultures.items():
        where = site.where("cultures", name, "hreflang")
        for written in entry.hreflang or [name]:
            code = hreflang.canonical(written)
            if fold(written) == hreflang.DEFAULT:
                problems.append(f"{where}: x-default is not a culture's code. At the top level, set x_default: {name}")
            elif code is None:
                better = hreflang.suggest(written) or "en"
                problems.append(
                    f'{where}: search engines do not understand "{written}" as an hreflang code. Give the culture a '
                    f"two-letter language with an optional region: {name}: {{hreflang: {better}}}"
                )
            elif (owner := owners.setdefault(code, name)) != name:
                problems.append(f'{where}: {name} and {owner} share the hreflang code "{code}". Give each its own.')
            elif code not in codes[name]:
                codes[name] += (code,)
    if problems:
        raise ConfigError("\n".join(problems))
    return codes


def hreflang_codes(site: Site) -> dict[str, str]:
    """Return each culture's first code."""
    return {name: codes[0] for name, codes in all_hreflang_codes(site).items()}


def written_prefix(site: Site, name: str) -> str:
    """Return the prefix that the site file gives a culture, encoded and without `base_path`."""
    entry = site.cultures[name]
    if entry.prefix is not None:
        return urls.encode(entry.prefix)
    return "" if entry.origin else f"/{name}"


def subdomain(canonical_origin: str, culture: str) -> str:
    """Return a culture's origin under `culture_subdomains`, such as https://de-de.example.com."""
    scheme, _, host = canonical_origin.partition("://")
    return f"{scheme}://{fold(culture)}.{host.removeprefix('www.')}"


def resolve_cultures(site: Site, settings: Settings) -> dict[str, Culture]:
    """Place the enabled cultures, and return them by name in the site file's order."""
    canonical = settings.canonical_origin
    if canonical is None:
        raise ConfigError(
            f"{site.where('settings')}: canonical_origin is not set. Add it under settings, "
            "or run `sitemap-pipeline settings set canonical_origin=https://example.com`."
        )
    if settings.culture_subdomains and re.fullmatch(r"[\d.]+|\[.*\]", host_of(canonical)):
        raise ConfigError(f"culture_subdomains needs a host name, but canonical_origin is the address {canonical}.")
    codes, base_path = all_hreflang_codes(site), urls.encode(site.base_path)
    default = next(iter(site.cultures)) if site.x_default is None else site.culture_named(site.x_default)
    cultures = {}
    for name in site.enabled_cultures(settings):
        own_origin = site.cultures[name].origin
        if settings.culture_subdomains and not own_origin:
            origin, prefix = subdomain(canonical, name), ""
        else:
            origin, prefix = own_origin or canonical, written_prefix(site, name)
        cultures[name] = Culture(
            name,
            origin,
            base_path + prefix,
            codes[name][0],
            is_default=name == default,
            more_codes=codes[name][1:],
            base_path=base_path,
            fallbacks=tuple(site.fallback_chain(name)[1:]),
            root_slash=site.trailing_slash != "never" or not prefix,
        )
    return cultures
