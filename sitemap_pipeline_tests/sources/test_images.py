"""What the `images` column may hold."""

import pytest

AT = "https://example.com"


def images_of(shop, given):
    page = shop.rows([{"id": 7, "slug": "a", "images": given}]).generate().pages()["/p/a"]
    return [url.removeprefix(AT) for url in page["images"]], [example.key for example in shop.activity().examples]


@pytest.mark.parametrize(
    "given",
    [
        f"{AT}/1.jpg,{AT}/2.jpg",
        f"{AT}/1.jpg ; {AT}/2.jpg;",
        f"{AT}/1.jpg|//example.com/2.jpg",
        f"{AT}/1.jpg\r\n{AT}/2.jpg",
        f",{AT}/1.jpg {AT}/2.jpg",
        "/1.jpg,/2.jpg",
        "/1.jpg, NULL, /2.jpg",
        "1.jpg\n2.jpg",
    ],
)
def test_a_list_in_plain_text_is_split(shop, given):
    assert images_of(shop, given) == (["/1.jpg", "/2.jpg"], [])


@pytest.mark.parametrize(
    "path",
    [
        "/upload/w_300,h_200,c_fill/1.jpg",
        "/fetch/w_300,h_200/https://example.org/1.jpg",
        "/1.jpg?process=image/resize,w_100",
        "/1.jpg/v1/fill/w_1,h_2/1.jpg",
        "/iiif/1/full/300,/0/default.jpg",
        "/1.jpg;jsessionid=7",
    ],
)
def test_a_separator_inside_one_url_stays(shop, path):
    assert images_of(shop, AT + path) == ([path], [])
    assert images_of(shop, f"{AT}{path},{AT}/2") == ([path, "/2"], [])


@pytest.mark.parametrize(
    "given", ["1.jpg,2.jpg", f"{AT}/1.jpg, 2.png", "/image/1,/image/2", f"{AT}/join?of={AT}/1.jpg,{AT}/2.jpg"]
)
def test_a_list_that_cannot_be_told_apart_is_reported(shop, given):
    assert images_of(shop, given) == ([], ["7"])


@pytest.mark.parametrize("given", ["cdn.example.com/1.jpg", r"C:\pics\1.jpg", f"1.jpg ({AT}/1.jpg)", "#REF!"])
def test_what_only_looks_like_a_path_is_reported(shop, given):
    assert images_of(shop, given) == ([], ["7"])


def test_an_item_of_a_json_list_is_never_split(shop):
    assert images_of(shop, ["/1.jpg,2.jpg"]) == (["/1.jpg,2.jpg"], [])


@pytest.mark.parametrize("given", ["NULL", "None", "nan", "undefined", r"\N", "N/A", "#N/A", "-", ["NULL"], "{}"])
def test_a_word_for_nothing_is_no_image(shop, given):
    assert images_of(shop, given) == ([], [])


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/a/../1.jpg", "/1.jpg"),
        ("./1.jpg", "/1.jpg"),
        ("../../1.jpg", "/1.jpg"),
        (f"{AT}/a//b/%2E%2e/./1.jpg?from=../x", "/a//1.jpg?from=../x"),
    ],
)
def test_dot_segments_are_resolved(shop, given, path):
    assert images_of(shop, given) == ([path], [])
