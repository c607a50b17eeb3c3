"""Write a first site into a folder, over nothing that is there."""

from pathlib import Path

from sitemap_pipeline.config.loading import DEFAULT_FILE
from sitemap_pipeline.config.schema import site_schema
from sitemap_pipeline.errors import ConfigError
from sitemap_pipeline.starter.catalogue import write_catalogue

CATALOGUE = "catalogue.db"


def write_starter(folder: Path, *, demo: bool) -> Path:
    file = folder / DEFAULT_FILE
    for path in (file, folder / CATALOGUE) if demo else (file,):
        if path.exists():
            raise ConfigError(f"{path} exists already, and was left as it is. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sitemap.schema.json").write_text(site_schema(), encoding="utf-8")
        if demo:
            write_catalogue(folder / CATALOGUE)
        file.write_bytes(Path(__file__).with_name("demo.yaml" if demo else "site.yaml").read_bytes())
    except OSError as error:
        raise ConfigError(f"{folder} cannot be written: {error.strerror}.") from None
    return file
