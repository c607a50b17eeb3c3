"""Finds the downloaded copies of the files that a downloaded index lists.

People save such files under the whole address or under a part of it. Each possible copy has a `_Loss`, which
says how much of the address its path lacks. For `https://example.com/de/pages.xml?p=2`, from the least to the most:

    example.com/de/pages.xml?p=2    example.com/de/pages.xml
    de/pages.xml?p=2                de/pages.xml
    pages.xml?p=2                   pages.xml
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class _Loss(NamedTuple):
    """What a file's path lacks of an address. Losses compare field by field, and the least is the best match."""

    host: bool
    folders: int
    query: bool


def local_copies(index: Path, addresses: Iterable[str]) -> dict[str, Path]:
    """Maps each address that has a copy to that file.

    A file that could be the copy of several addresses belongs to the one of which it lacks the least, and to none if
    two lack as much: one file never stands for two.
    """
    losses_by_file: dict[Path, dict[str, _Loss]] = defaultdict(dict)
    for address in addresses:
        for loss, file in _candidates(index, address):
            losses_by_file[file].setdefault(address, loss)
    matches = []
    for file, loss_by_address in losses_by_file.items():
        least = min(loss_by_address.values())
        owners = [address for address, loss in loss_by_address.items() if loss == least]
        if len(owners) == 1:
            matches.append((least, owners[0], file))
    copies: dict[str, Path] = {}
    for _, address, file in sorted(matches):
        copies.setdefault(address, file)
    return copies


def where_to_save(address: str) -> str:
    """Gives the advice for an address that has no copy, as a sentence without its full stop."""
    host, segments, query = _parts(address)
    if not segments:
        return "Give the file's whole address"
    name = "/".join(segments) + query
    return f"Save it in the index's folder as {name[:200]}, or as {host}/{name[:200]} if hosts share that path"


def _candidates(index: Path, address: str) -> Iterator[tuple[_Loss, Path]]:
    """Yields the existing files that could be this address's copy, the best match first."""
    host, segments, query = _parts(address)
    if not segments:
        return
    paths = []
    if "." in host.strip("."):
        # The index may itself be in a host's folder, beside those of the other hosts.
        for folder in (index.parent, index.parent / ".."):
            paths.append((_Loss(host=False, folders=0, query=False), folder.joinpath(host, *segments)))
    for dropped in range(len(segments)):
        paths.append((_Loss(host=True, folders=dropped, query=False), index.parent.joinpath(*segments[dropped:])))
    for path_loss, path in paths:
        names = [(path_loss, path.name + query)]
        if query:
            names.append((path_loss._replace(query=True), path.name))
        for loss, name in names:
            file = _saved_as(path.parent, name)
            # An index at /sitemap.xml is no copy of /de/sitemap.xml, nor of /sitemap.xml?page=2.
            if file and not (file.samefile(index) and (query or loss.folders)):
                yield loss, file


def _saved_as(folder: Path, name: str) -> Path | None:
    """The file of this name, which a download may have compressed or unpacked."""
    for spelling in (name, f"{name}.gz", name.removesuffix(".gz")):
        with suppress(OSError):  # a name that no file can have
            if (folder / spelling).is_file():
                return folder / spelling
    return None


def _parts(address: str) -> tuple[str, list[str], str]:
    """The host, the path's segments and the query. An address that would lead out of a folder has no segments."""
    try:
        parts = urlsplit(address)
    except ValueError:
        return "", [], ""
    segments = [segment for segment in unquote(parts.path).replace("\\", "/").split("/") if segment]
    if any(segment in (".", "..") or ":" in segment for segment in segments) or "\\" in parts.netloc:
        return "", [], ""
    query = "?" + parts.query.replace("/", "%2F").replace("\\", "%5C") if parts.query else ""
    return parts.hostname or "", segments, query
