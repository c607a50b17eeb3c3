"""Pieces of XML for sitemaps that someone else wrote."""

from sitemap_pipeline.protocol import xml

AT = "https://example.com"


def urlset(*entries):
    """Entry n is on line n + 2."""
    return xml.URLSET_START + "".join(f"<url>{entry}</url>\n" for entry in entries).encode() + xml.URLSET_END


def index(*urls):
    """Entry n is on line n + 2. A path is on the usual origin."""
    return xml.index((AT + url if url.startswith("/") else url, 1_700_000_000) for url in urls)


def loc(path):
    return f"<loc>{AT}{path}</loc>"


def link(code, path):
    return f'<xhtml:link rel="alternate" hreflang="{code}" href="{AT}{path}"/>'


def image(path, more=""):
    return f"<image:image><image:loc>{AT}{path}</image:loc>{more}</image:image>"


def video(more="", **tags):
    tags = {"thumbnail_loc": f"{AT}/t", "title": "T", "description": "D", "content_loc": f"{AT}/v"} | tags
    written = "".join(f"<video:{tag}>{text}</video:{tag}>" for tag, text in tags.items() if text is not None)
    return f"<video:video>{written}{more}</video:video>"


def news(language="en", date="2020-01-01", *, before="", after=""):
    publication = (
        f"<news:publication><news:name>N</news:name><news:language>{language}</news:language></news:publication>"
    )
    published = f"<news:publication_date>{date}</news:publication_date>"
    return f"<news:news>{publication}{before}{published}<news:title>T</news:title>{after}</news:news>"


def save(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
