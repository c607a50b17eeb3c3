"""These are the warnings of `check` about a site that is valid, but probably not what its author meant.

Each public function yields its warnings as text, and none if it has nothing to point out.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from sitemap_pipeline.chunks.lineup import Mask
from sitemap_pipeline.chunks.windows import DISALLOWED, Window
from sitemap_pipeline.config.site import Site
from sitemap_pipeline.protocol import robots, urls
from sitemap_pipeline.protocol.cultures import Culture

_MOST_EXAMPLES = 3


def robots_hints(site: Site, cultures: Mapping[str, Culture], windows: Mapping[str, Window]) -> Iterator[str]:
    """Point out the paths that robots.txt disallows in one culture and leaves open in another.

    `windows` holds each source's first pages.
    """
    open_paths = [*_rules_behind_prefixes(site, cultures)]
    for window in windows.values():
        open_paths += _versions_of_disallowed_pages(window)
    if open_paths:
        distinct = list(dict.fromkeys(open_paths))
        shown = ", ".join(distinct[:_MOST_EXAMPLES])
        if len(distinct) > _MOST_EXAMPLES:
            shown += " and others"
        yield (
            f"{site.where('robots')}: robots.txt does not disallow {shown}. A rule matches from the start of a URL's "
            "path, prefix included, so a page that is private in every culture needs a rule for each prefix."
        )


def index_hints(site: Site) -> Iterator[str]:
    """Point out the other sitemaps that lie outside the index's folder, where search engines may not take them."""
    folder = f"{urls.encode(site.base_path)}/"
    for position, written in enumerate(site.index.extra):
        if not urls.split(written)[1].startswith(folder):
            yield (
                f"{site.where('index', 'extra', position)}: {written} is not below {folder}, so search engines may "
                "ignore it in this index. Name it in the host's robots.txt instead."
            )


def alternate_hints(windows: Mapping[str, Window]) -> Iterator[str]:
    """Point out pages in several cultures that nothing joins as translations. `windows` is as for `robots_hints`."""
    listed_in = {name: _cultures_listed(window) for name, window in windows.items()}
    unlinked = [name for name, window in windows.items() if listed_in[name] and (_versions(window) < 2).all()]
    for one, other in combinations(unlinked, 2):
        are_apart = listed_in[one].isdisjoint(listed_in[other])
        if are_apart and windows[one].keys.is_in(windows[other].keys.implode()).any():
            yield (
                f'sources "{one}" and "{other}" have the same keys in different cultures, but no page of theirs has an '
                "alternate. Only rows of one source are translations: join them in one, with a culture column."
            )
            return
    # If no source has alternates, they are judged together: each may hold one culture of the same pages.
    are_all_unlinked = len(unlinked) == sum(1 for cultures in listed_in.values() if cultures)
    groups = [unlinked] if are_all_unlinked else [[name] for name in unlinked]
    for names in groups:
        if len({culture for name in names for culture in listed_in[name]}) > 1:
            yield (
                f"the first rows of {', '.join(names)} are in several cultures, but no page has an alternate. Rows are "
                "translations when they are in one source and have the same key, such as an id that they share."
            )


def _rules_behind_prefixes(site: Site, cultures: Mapping[str, Culture]) -> Iterator[str]:
    """Put each culture's prefix before each Disallow rule that names no culture, and yield those left open.

    With the rule /cart and the prefix /de, that is /de/cart, unless another rule disallows it.
    """
    rules, base_path = robots.ranked(site.robots), urls.encode(site.base_path)
    own_prefixes = tuple(f"{culture.prefix}/" for culture in cultures.values() if culture.prefix != base_path)
    for rule in map(robots.normal, site.robots.disallow):
        is_below = rule.startswith(f"{base_path}/")
        # A robots file is the whole host's, so its rules for other folders are not about this site.
        if not rule.startswith("/") or f"{rule}/".startswith(own_prefixes) or (site.robots.file and not is_below):
            continue
        for culture in cultures.values():
            moved = culture.prefix + (rule.removeprefix(base_path) if is_below else rule)
            if moved != rule and moved not in site.robots.allow and robots.allows(rules, _example_of(moved)):
                yield moved


def _example_of(pattern: str) -> str:
    """Return a path that a robots.txt pattern matches."""
    return pattern.removesuffix("$").replace("*", "")


def _versions_of_disallowed_pages(window: Window) -> Iterator[str]:
    """Yield the first path that each culture lists of a page that is disallowed in another."""
    views = {name: window.view(name) for name in window.cultures}
    disallowed = [view.left_out[DISALLOWED] for view in views.values() if DISALLOWED in view.left_out]
    if disallowed:
        anywhere: Mask = np.logical_or.reduce(disallowed)
        for name, view in views.items():
            yield from (urls.split(url)[1] for url in window.urls(name, view.listed & anywhere).head(1))


def _cultures_listed(window: Window) -> set[str]:
    return {name for name in window.cultures if window.view(name).listed.any()}


def _versions(window: Window) -> NDArray[np.int64]:
    """Count for each page the cultures that list it."""
    versions: NDArray[np.int64] = np.sum([window.view(name).listed for name in window.cultures], axis=0)
    return versions
