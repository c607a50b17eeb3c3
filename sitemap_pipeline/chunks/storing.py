"""Put a rendered chunk in the store, unless crawlers already get the same XML under its name."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256

from sitemap_pipeline.errors import Damaged
from sitemap_pipeline.protocol import parsing
from sitemap_pipeline.publication.manifest import Chunk
from sitemap_pipeline.publication.objects import Objects


def store_chunk(objects: Objects, chunk: Chunk, data: bytes, published: Mapping[str, Chunk]) -> Chunk:
    """Return the chunk with the key of its gzip bytes. `published` holds the current publication's chunks by name."""
    crc32 = int.from_bytes(data[-8:-4], "little")  # gzip ends with the CRC-32 and the size of its content
    old = published.get(chunk.name)
    if old and _is_the_same_xml_in_other_bytes(objects, old, chunk, data, crc32):
        return chunk.model_copy(update={"object_key": old.object_key, "crc32": crc32, "gzip_size": old.gzip_size})
    return chunk.model_copy(update={"object_key": objects.save("chunks", data), "crc32": crc32, "gzip_size": len(data)})


def _is_the_same_xml_in_other_bytes(objects: Objects, old: Chunk, new: Chunk, data: bytes, crc32: int) -> bool:
    """The compressor does not promise the same bytes for the same text, and new bytes would mean a new ETag."""
    if old.size != new.size or old.crc32 not in (None, crc32) or old.digest == sha256(data).hexdigest():
        return False
    with suppress(Damaged, ValueError):
        return parsing.gunzip_own(objects.load(old.object_key), old.size) == parsing.gunzip_own(data, new.size)
    return False
