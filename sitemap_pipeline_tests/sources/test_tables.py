"""CSV files and lists of URLs, as tools and spreadsheets save them."""

import gzip

import pytest

from sitemap_pipeline.errors import SourceError

AT = "https://example.com"
DATE = "Mon, 25 Mar 2024 09:00:00 GMT"


def read(shop, name, data, **source):
    (shop.folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    pages = shop.site(sources={"items": {"file": name, **source}}).generate().pages()
    return {path: page.get("lastmod") for path, page in pages.items()}


@pytest.mark.parametrize("first", ["about.html", "about", "example.com/about", "Our pages"])
def test_a_line_above_a_lists_first_url_is_reported(shop, first):
    assert list(read(shop, "a.txt", f"{first}\n/contact\n")) == ["/contact"]
    activity = shop.activity()
    assert (activity.rows, sum(activity.left_out.values())) == (2, 1)
    assert first.split()[0] in str(activity.examples[0])


@pytest.mark.parametrize(
    ("data", "lastmod"),
    [
        (f'"Address","Status Code","Last Modified"\n"{AT}/a","200","{DATE}"\n', "2024-03-25T09:00:00Z"),
        (f'"Internal - HTML"\n"Address","Title 1"\n"{AT}/a","A"\n', None),
        (f"Top pages,Clicks,Impressions,CTR,Position\n{AT}/a,3,40,7.5%,2.1\n", None),
        (f"URL,Last crawled\n{AT}/a,2024-03-25\n", None),
        (f"Page;Last-Modified\n{AT}/a;2024-03-25\n", "2024-03-25"),
        ("Address,path,Last Modified,lastmod\n1 High St,/a,2020-01-01,2024-03-25\n", "2024-03-25"),
        (f"URL,{AT}\n\nurl,lastmod\n/a,2024-03-25\n", "2024-03-25"),
    ],
)
def test_the_usual_headings_need_no_setting(shop, data, lastmod):
    assert read(shop, "a.csv", data) == {"/a": lastmod}


def test_columns_names_any_other_heading(shop):
    data = "Seite;Geändert am;Last Modified\n/a;25.03.2024;2020-01-01\n"
    with pytest.raises(SourceError, match=r"a.csv:1: found no header row .* columns: \{path: Seite\}"):
        read(shop, "a.csv", data)
    assert read(shop, "a.csv", data, columns={"path": "Seite", "lastmod": "Geändert am"}) == {"/a": "2024-03-25"}
    assert read(shop, "a.csv", "Kürzel\na\n", path="/p/{slug}", columns={"slug": "Kürzel"}) == {"/p/a": None}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Name,Address\nShop,1 High Street\n", 'a.csv:2: "1 High Street" is not a URL.*columns'),
        ("/a,2024-03-25\n/b,2024-03-25\npath,lastmod\n/c,\n", "a.csv:1: this row stands above the header"),
        ("path\nTotal\n" + "a\n" * 30_000 + "/b\n", 'a.csv:2: "Total" is not a URL'),
        ('path\tsize\n/a\t"Big\n/b\t3\n/c\t5"\n/d\t1\n', "a.csv:2: a quote .* rows below"),
        ('size,path\n"Big,/a\n3,/b\n5",/c\n', "a.csv:2: a quote .* rows below"),
        ('path,note\n/a,x\n"/b\n/c",x\n', "a.csv:3: .* more than one"),
        (f"path,note\n/a {AT}/b,x\n", "a.csv:2: .* more than one"),
    ],
    ids=["street", "sorted", "far apart", "stray quotes", "stray quotes first", "two lines", "two URLs"],
)
def test_a_csv_that_would_be_misread_is_refused(shop, data, message):
    with pytest.raises(SourceError, match=message):
        read(shop, "a.csv", data)


@pytest.mark.parametrize("cell", ["NULL", r"\N", "#N/A", "#REF!", "#WERT!", "#¿NOMBRE?", "4.00638E+12", "4,00638E+12"])
def test_what_an_export_writes_for_a_lost_value_makes_no_url(shop, cell):
    data = f"id;slug;lastmod\n1;null;NULL\n2;{cell};\n"
    assert read(shop, "a.csv", data, path="/p/{slug}", key="id") == {"/p/null": None}
    assert [example.key for example in shop.activity().examples] == ["2"]


@pytest.mark.parametrize(
    ("name", "text", "saved_as", "encoding"),
    [
        ("a.csv", "path\n/größe\n", "cp1252", "cp1252"),
        ("a.csv", "path\tnote\r\n/größe\tx\r\n", "utf-16", "utf-16"),
        ("a.csv", "\ufeffpath\n/größe\n", "utf-16-le", "utf-16-le"),
        ("a.txt", "/größe\n", "utf-16-be", "utf-16-be"),
        ("a.txt", "/größe\n", "mac-roman", "mac-roman"),
        (
            "a.xml",
            f'<?xml version="1.0" encoding="UTF-8"?><urlset><url><loc>{AT}/größe</loc></url></urlset>',
            "cp1252",
            "cp1252",
        ),
    ],
)
def test_another_encoding_is_named_and_then_read(shop, name, text, saved_as, encoding):
    with pytest.raises(SourceError, match=rf"{name}:\d: .*encoding: "):
        read(shop, name, text.encode(saved_as))
    assert list(read(shop, name, text.encode(saved_as), encoding=encoding)) == ["/gr%C3%B6%C3%9Fe"]


def test_a_cell_of_several_lines_is_one_row(shop):
    data = f'path,note,images\n/a,"One, two\nthree, four, five","{AT}/1.jpg\n{AT}/2.jpg"\n/b,,\n'
    assert list(read(shop, "a.csv", data)) == ["/a", "/b"]


def test_a_comment_after_a_url_and_an_end_of_file_mark_are_no_part_of_it(shop):
    assert list(read(shop, "a.txt", "/a # old\n/b\t# new\n/c\x1a")) == ["/a", "/b", "/c"]


@pytest.mark.parametrize(
    ("name", "text"), [("a.csv", "path\n/a\n/größe\n"), ("a.xml", "<urlset><url><loc>/größe</loc></url></urlset>")]
)
def test_a_file_saved_again_as_utf_8_is_not_read_in_its_old_encoding(shop, name, text):
    with pytest.raises(SourceError, match=f"{name} is UTF-8.*Remove"):
        read(shop, name, text, encoding="cp1252")
    assert "/gr%C3%B6%C3%9Fe" in read(shop, name, text, encoding="utf-8-sig")


def test_a_wrong_encoding_is_named(shop):
    with pytest.raises(SourceError, match=r"a.csv:1: this is not utf-16 text"):
        read(shop, "a.csv", "path\n/a\n", encoding="utf-16")


@pytest.mark.parametrize(("name", "text"), [("a.txt.gz", "/a\n"), ("a.CSV.GZ", "url\n/a\n"), ("a.tsv.gz", "url\n/a\n")])
def test_a_text_file_may_be_compressed(shop, name, text):
    data = gzip.compress(text.encode())
    assert list(read(shop, name, data)) == ["/a"]
    with pytest.raises(SourceError, match=f"{name} .*gzip"):
        read(shop, name, data[:-9])
