"""This module writes a first site into a folder, for `init`."""

from pathlib import Path

from sitemap_pipeline.config.loading import DEFAULT_FILE
from sitemap_pipeline.config.schema import site_schema
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.starter.catalogue import write_catalogue

CATALOGUE = "catalogue.db"


def write_starter(folder: Path, *, demo: bool) -> Path:
    """Write a site file, its JSON Schema and, for the demo, a database. Return the site file's path.

    A site file or a database that is there already is never replaced. The schema is, since it is only ever generated.
    """
    site_file = folder / DEFAULT_FILE
    template = Path(__file__).with_name("demo.yaml" if demo else "site.yaml")
    try:
        _refuse_to_replace(site_file)
        if demo:
            _refuse_to_replace(folder / CATALOGUE)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sitemap.schema.json").write_text(site_schema(), encoding="utf-8")
        if demo:
            write_catalogue(folder / CATALOGUE)
        site_file.write_bytes(template.read_bytes())
    except OSError as error:
        raise ConfigError(f"{folder} cannot be written: {error.strerror}.") from None
    return site_file


def _refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise ConfigError(f"{path} exists already, and was left as it is. Name another folder.")
