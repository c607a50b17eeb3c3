"""xml-sitemap-writer at its fastest: full files, gzip level 1, a server-side cursor, each slug encoded once."""

import sys
from urllib.parse import quote

import psycopg2
from xml_sitemap_writer import XMLSitemap


class Sitemap(XMLSitemap):
    URLS_PER_FILE = 50_000
    GZIP_COMPRESSION_LEVEL = 1


def main(url: str, query: str, folder: str, prefixes: str) -> None:
    cursor = psycopg2.connect(url).cursor("pages")
    cursor.itersize = 5000
    cursor.execute(query)
    starts = [f"{prefix}/products/" for prefix in prefixes.split(",")]
    with Sitemap(folder, "https://example.com") as sitemap:
        for slug, lastmod in cursor:
            encoded = quote(slug)
            for start in starts:
                sitemap.add_url(start + encoded, lastmod=lastmod)


if __name__ == "__main__":
    main(*sys.argv[1:])
