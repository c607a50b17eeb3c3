"""Each way in which the gate must find a stored chunk wrong."""

import gzip
import re

from sitemap_pipeline.publication.manifest import Manifest
from sitemap_pipeline.publication.records import save

LINE = rb"<url>.*\n"


def _lines(text, count):
    extra = b"".join(b"<url><loc>https://example.com/de/more/%d</loc></url>\n" % n for n in range(count))
    return text.replace(b"</urlset>", extra + b"</urlset>")


def _last(old, new):
    return lambda text: new.join(text.rsplit(old, 1))


# By name: the check that must fail, and the change to the German chunk of rows 1 to 3, each with a lastmod.
EDITS = {
    "cut short": ("valid_xml", lambda text: text[:-30]),
    "bad XML": ("valid_xml", _last(b"</lastmod>", b"</lastmo>")),
    "schema": ("valid_xml", _last(b"<lastmod>", b"<priority>0.5</priority><lastmod>")),
    "no such day": ("valid_xml", _last(b"2024-03-05", b"2023-02-29")),
    "time without a zone": ("valid_xml", _last(b"2024-03-05", b"2024-03-05T10:00:00")),
    "not encoded": ("valid_xml", _last(b"3</loc>", "ü</loc>".encode())),
    "empty": ("valid_xml", lambda text: re.sub(LINE, b"", text)),
    "too many URLs": ("within_limits", lambda text: _lines(text, 50_000)),
    "too many bytes": ("within_limits", _last(b"</url>", b" " * 52_428_800 + b"</url>")),
    "too long": ("within_limits", _last(b"3</loc>", b"3" * 2047 + b"</loc>")),
    "scope": ("in_scope", _last(b"<loc>https://example.com", b"<loc>https://example.org")),
    "disallowed": ("in_scope", _last(b"3</loc>", b"private</loc>")),
    "duplicate": ("no_duplicates", _last(b"/de/p/3</loc>", b"/p/1</loc>")),
    "one-way hreflang": ("hreflang_reciprocal", lambda text: re.sub(rb"<xhtml:link[^>]*/3\"/>", b"", text)),
    "wrong alternate": (
        "hreflang_reciprocal",
        _last(b'"en" href="https://example.com/p/3', b'"en" href="https://example.com/p/2'),
    ),
    "bad code": ("hreflang_reciprocal", _last(b'hreflang="en"', b'hreflang="en-UK"')),
    "a URL too many": ("complete", lambda text: _lines(text, 1)),
}
KINDS = {name: check for name, (check, _) in EDITS.items()} | dict.fromkeys(
    ("missing", "truncated", "truncated gzip", "replaced"), "stored_intact"
)


def stock(shop):
    shop.site(cultures={"en": {"prefix": ""}, "de": {}}, robots={"disallow": ["/*private"]})
    return shop.rows({"slug": number, "lastmod": "2024-03-05"} for number in (1, 2, 3))


def damage(store, candidate, kind):
    """Returns the damaged candidate. Most kinds are stored under their own digest, as a faulty renderer would store
    them, so that no digest gives them away."""
    manifest = Manifest.load(store, candidate.manifest)
    chunk = manifest.chunks[-1]
    stored = store.get(chunk.object_key).data
    if kind == "missing":
        store.delete([chunk.object_key])
        return candidate
    if kind in ("truncated", "replaced"):
        store.put(
            chunk.object_key, stored[:-20] if kind == "truncated" else store.get(manifest.chunks[0].object_key).data
        )
        return candidate
    data = stored[:-20] if kind == "truncated gzip" else gzip.compress(EDITS[kind][1](gzip.decompress(stored)), 1)
    chunks = [
        *manifest.chunks[:-1],
        chunk.model_copy(update={"object_key": save(store, "chunks", candidate.sequence, data)}),
    ]
    key = save(store, "manifests", candidate.sequence, manifest.model_copy(update={"chunks": chunks}).encode())
    return candidate.model_copy(update={"manifest": key})
