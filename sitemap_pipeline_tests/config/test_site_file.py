import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitemap_pipeline.config.loading import demand_known_names, parse_settings, site_files
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.protocol.cultures import resolve_cultures
from sitemap_pipeline.publication.site_store import open_site, open_sites

SOURCES = "sources:\n  a:\n    pages: [/]\n"
ORIGIN = "settings: {canonical_origin: 'https://www.example.com'}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, name="sitemap.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_site(tmp_path / name).site

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCES + "    changefrq: daily\n", ':4: unknown key "changefrq". Did you mean "changefreq"'),
        (SOURCES + "robot: {}\n", ':4: unknown key "robot". Did you mean "robots"'),
        (
            SOURCES + "settings:\n  url_per_file: 2\n",
            ':5: unknown setting "url_per_file". Did you mean "urls_per_file"',
        ),
        (SOURCES + "  a:\n    pages: [/b]\n", ':4: the key "a" is repeated; it is on line 2'),
        (SOURCES + "    query: select 1\n", ":2: sources.a needs exactly one of .* has query and pages"),
        (SOURCES + "    priority: 7\n", ":4: sources.a.priority must be less than or equal to 1"),
        (SOURCES + "    timezone: Berlin\n", ":4: .* must be a time zone name"),
        (SOURCES + "    cultures: [de]\n", ':4: source "a" names the unknown culture "de"'),
        (SOURCES + "    path: /p/{slug\n", ":4: .* has a brace"),
        (SOURCES + "\tpath: x\n", ":4: this is not valid YAML"),
        (SOURCES + "store: ${NOT_SET}\n", ":4: the environment variable NOT_SET is not set"),
        (SOURCES + "store: gs://bucket\n", ":4: store must be a folder or s3"),
        (SOURCES + "cultures: [en-US, es-419]\n", "es-419: {hreflang: es}"),
        (SOURCES + "cultures:\n  en-UK:\n", ":5: .*en-UK: {hreflang: en-GB}"),
        (SOURCES + "cultures:\n  de:\n  de-AT: {hreflang: de}\n", ":6: de-AT and de share"),
        (SOURCES + "cultures: [de-DE, de_de]\n", "are the same culture"),
        (SOURCES + 'robots: {disallow: ["/a\\nAllow: /"]}\n', ":4: .* one-line"),
        (SOURCES + "settings: {urls_per_file: 0}\n", "urls_per_file must be a number from 1 to 50,000"),
        ("sources:\n  a: {query: select 1}\n", ':2: source "a" needs a database'),
        ("sources:\n  My-Source: {pages: [/]}\n", ":2: .* lower-case letters"),
        (SOURCES + "    encoding: klingon\n", ":4: .* text encoding"),
        (SOURCES + "    encoding: base64\n", ":4: .* text encoding"),
        (SOURCES + "    encoding: cp1252\n", ":4: .* only a file source"),
        (SOURCES + "    incremental: {cursor: at}\n", ":4: .* needs a query and a key"),
        (SOURCES + "    incremental: {cursor: at, lag: 1}\n", ':4: unknown key "lag"'),
        (SOURCES + "    refresh_minutes: 0\n", ":4: sources.a.refresh_minutes must"),
        (SOURCES + "    media_base: cdn.example.com\n", ":4: .* must be a URL"),
        (SOURCES + "base_path: /a/../b\n", ":4: base_path must be a plain path"),
        (SOURCES + "x_default: en-GB\n", ':4: x_default .* Did you mean "en-US"'),
        (SOURCES + "index: {name: a/b.xml}\n", ":4: index.name must be a file name"),
        (SOURCES + "cultures:\n  de: {fallback: fr}\n", ':5: .* unknown culture "fr"'),
        (SOURCES + "cultures:\n  de: {fallback: fr}\n  fr: {fallback: DE}\n", ":5: .* loop: de, fr, de"),
        (SOURCES + "robots: {file: r.txt, disallow: /a}\n", ":4: .* Move the rules"),
        (SOURCES + "publish_to: gs://b\n", ":4: .* a folder or s3"),
        (SOURCES + "publish_to: .sitemap\n", ":4: publish_to overlaps the store"),
        (SOURCES + "store: s3://b/x\npublish_to: {to: 's3://b//x/y/'}\n", ":5: publish_to overlaps the store"),
        (SOURCES + "page_checks: {before_publishing: true}\n", ":4: page_checks.sample is required"),
        (SOURCES + "page_checks: {sample: 1, connect_to: 'http://a'}\n", ":4: .* a host and a port"),
        (SOURCES + "publish_to: ~no-such-user/www\n", ":4: publish_to starts with the home folder"),
        (SOURCES + 'store: "a\\0b"\n', ":4: .* NUL"),
        (SOURCES + "    path:\n      default: /a\n      en_UK: /b\n", ':6: .* unknown culture "en_UK". Did you mean'),
        (SOURCES + "    path:\n      default: a\n", ":5: sources.a.path.default must start with /"),
        (SOURCES + "    path: {slug}\n", ":4: sources.a.path .* in quotes"),
        (SOURCES + "    path: [/a]\n", ":4: sources.a.path must be a valid string"),
        (SOURCES + "    path: {de: /a, DE: /b}\ncultures: [de]\n", ":4: .* two paths for de"),
        (SOURCES + "    path: {de: /a}\ncultures: [de, fr]\n", ":4: .* no path for fr"),
        (SOURCES + "    columns: {Address: path}\n", ':4: .* no use for a column "Address"'),
        (SOURCES + "    media_base: https://a:b/\n", ":4: .* valid host name and port"),
        (SOURCES + "cultures:\n  de: {fallback: de}\n", ":5: .* loop: de, de"),
        (SOURCES + "cultures:\n  de:\n  fr: {hreflang: [fr, DE]}\n", ":6: fr and de share"),
        (SOURCES + "cultures:\n  de: {hreflang: [de, x-default]}\n", ":5: .* set x_default: de"),
        ("sources:\n  a:\n    pages:\n    - /\n    - {path: /, culture: de}\n", ':5: .* unknown culture "de"'),
        ("```yaml\n" + SOURCES + "```\n", ":1: .* Delete the lines that start with"),
        ("name:\xa0shop\n" + SOURCES, "Line 1 has a no-break space"),
        (SOURCES + "    path: {default: '/{a}', en-US: /b}\n", ":4: .* no {column} in its path for en-US"),
        (SOURCES + "publish_to: ${UNSET:-}\n", ":4: publish_to.to must not be empty"),
        ("", "sources is required"),
        ("- a\n", "the site file must be a mapping"),
        (b"sources: \xff\n", "UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


@pytest.mark.parametrize(
    "origin", ["example.com", "ftp://a.com", "https://a.com/x", "https://a.com?x", "https://u:hunter2@a.com"]
)
def test_an_origin_is_only_a_scheme_and_a_host(load, origin):
    with pytest.raises(ConfigError, match="canonical_origin must") as caught:
        load(SOURCES + f"settings: {{canonical_origin: '{origin}'}}\n")
    assert "hunter2" not in str(caught.value)


def test_all_mistakes_are_listed_at_once(load):
    with pytest.raises(ConfigError) as caught:
        load(SOURCES + "    priority: high\n    changefreq: often\n")
    assert len(str(caught.value).splitlines()) == 2


def test_the_environment_fills_in_values_but_a_database_only_when_it_is_used(load):
    os.environ["SITE_ENV"] = "test"
    site = load(SOURCES + "environment: ${SITE_ENV}\nstore: ${UNSET:-here}\ndatabases:\n  main: ${DATABASE_URL_X}\n")
    assert (site.environment, site.store) == ("test", "here")
    with pytest.raises(ConfigError, match=r":7: .*DATABASE_URL_X"):
        site.database_url("main")


def test_cultures_get_their_prefixes_hosts_and_codes(load):
    cultures = "cultures:\n  en-US: {prefix: ''}\n  no:\n  pt_BR:\n"
    cultures += "  fr: {origin: 'https://Example.fr:443/'}\n  ja: {interface: false}\n"
    site = load(SOURCES + ORIGIN + cultures)
    assert [(each.base, each.hreflang) for each in resolve_cultures(site, site.settings).values()] == [
        ("https://www.example.com", "en-US"),
        ("https://www.example.com/no", "no"),
        ("https://www.example.com/pt_BR", "pt-BR"),
        ("https://example.fr", "fr"),
    ]
    on_subdomains = resolve_cultures(site, site.settings.model_copy(update={"culture_subdomains": True}))
    assert [on_subdomains[name].base for name in ("pt_BR", "fr")] == ["https://pt-br.example.com", "https://example.fr"]


@pytest.mark.parametrize(("name", "saved"), [("sources", "a,gone"), ("cultures", "en-US,de-DE")])
def test_a_saved_name_that_the_site_lacks_can_be_read_but_not_run(load, name, saved):
    site = load(SOURCES)
    demand_known_names(site, site.settings)
    settings = parse_settings(site, {name: saved})
    with pytest.raises(ConfigError, match=f"saved setting {name} names .* settings reset {name}"):
        demand_known_names(site, settings)


def test_a_file_saved_on_windows_reads_the_same(load):
    text = SOURCES + "    changefreq: Weekly\n"
    assert load(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()).sources == load(text.lower()).sources


def test_anchors_and_merges_work(load):
    site = load("sources:\n  a: &shared {pages: [/], priority: 0.5}\n  b: {<<: *shared, pages: [/b]}\n")
    assert (site.sources["b"].priority, site.sources["b"].pages[0].path) == (0.5, "/b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (5 << 20), "over 4 MiB"),
        ("a: " + "[" * 30 + "]" * 30, "nested 20 deep"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 10}]\n" for n in range(12)), "500,000 values"),
        ("sources:\n" + "".join(f"  s{n}: {{pages: [/]}}\n" for n in range(201)), "at most 200"),
        (SOURCES + "cultures:\n" + "".join(f"  en-x{n}:\n" for n in range(201)), "at most 200"),
        (SOURCES + "robots:\n  disallow:\n" + f"    - /{'x' * 1000}\n" * 600, "500 KiB"),
    ],
    ids=["bytes", "depth", "aliases", "sources", "cultures", "robots"],
)
def test_a_file_past_a_limit_is_refused(load, text, message):
    with pytest.raises(ConfigError, match=message):
        load(text)


def test_the_option_wins_over_the_variable_which_wins_over_the_folder(tmp_path):
    assert [file.name for file in site_files()] == ["sitemap.yaml"]
    os.environ["SITEMAP_SITE"] = "other.yaml"
    assert [file.name for file in site_files()] == ["other.yaml"]
    assert site_files([tmp_path]) == [tmp_path / "sitemap.yaml"]


def test_sites_together_need_names(load, tmp_path):
    load(SOURCES, "a.yaml"), load(SOURCES, "b.yaml")
    with pytest.raises(ConfigError, match="different name"):
        open_sites([tmp_path / "a.yaml", tmp_path / "b.yaml"])


WORDS = "sources cultures settings robots pages overrides news databases a path key name << &x *x ${A} ~ / de 1".split()  # noqa: SIM905


@given(
    st.lists(
        st.sampled_from([*WORDS, ": ", ": ", "\n", "\n  ", "\n    ", "- ", "[", "]", "{", "}", ", ", "'", "---"]),
        max_size=25,
    )
)
def test_any_text_gives_a_site_or_a_message(load, words):
    for start in ("", SOURCES):
        with suppress(ConfigError):
            assert load(start + "".join(words)).sources
