"""Finds the downloaded copies of the files that a downloaded index lists."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit


def local_copies(index: Path, addresses: Iterable[str]) -> dict[str, Path]:
    """The copy of each address that has one.

    A copy may lack the address's host, its first folders or its query. It then belongs to the address of which it
    lacks the least, and to none if two lack as much: one file never stands for two.
    """
    claims: dict[Path, dict[str, int]] = defaultdict(dict)
    for address in addresses:
        for lacking, file in _candidates(index, address):
            claims[file].setdefault(address, lacking)
    owned = []
    for file, lacking_by_address in claims.items():
        least = min(lacking_by_address.values())
        owners = [address for address, lacking in lacking_by_address.items() if lacking == least]
        if len(owners) == 1:
            owned.append((least, owners[0], file))
    copies: dict[str, Path] = {}
    for _, address, file in sorted(owned):
        copies.setdefault(address, file)
    return copies


def where_to_save(address: str) -> str:
    """Advice for an address that has no copy."""
    host, segments, query = _parts(address)
    if not segments:
        return "Give the file's whole address"
    name = "/".join(segments) + query
    return f"Save it in the index's folder as {name[:200]}, or as {host}/{name[:200]} if hosts share that path"


def _candidates(index: Path, address: str) -> Iterator[tuple[int, Path]]:
    """The files that could be this address's copy, each with a measure of how much of the address its path lacks."""
    host, segments, query = _parts(address)
    if not segments:
        return
    places = []
    if "." in host.strip("."):
        places += [(0, index.parent.joinpath(host, *segments)), (0, index.parent.joinpath("..", host, *segments))]
    places += [(2 + 2 * dropped, index.parent.joinpath(*segments[dropped:])) for dropped in range(len(segments))]
    for lacking, place in places:
        names = [(lacking, place.name + query), (lacking + 1, place.name)] if query else [(lacking, place.name)]
        for rank, name in names:
            file = _saved_as(place.parent, name)
            # An index at /sitemap.xml is no copy of /de/sitemap.xml, nor of /sitemap.xml?page=2.
            if file and not (file.samefile(index) and (query or lacking > 2)):
                yield rank, file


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
