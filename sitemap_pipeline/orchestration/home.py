"""Where Dagster keeps its state for a site."""

import os
import shutil
import warnings
from pathlib import Path
from uuid import uuid4

import dagster as dg
import sqlalchemy as sa
from filelock import FileLock

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import SitemapError
from sitemap_pipeline.orchestration.storage import home_beside, with_driver

LOCATION = "sitemap_pipeline"


def shipped(name: str) -> Path:
    """dagster.yaml or workspace.yaml: at the top of a checkout, and inside the package in a wheel."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).exists() else package.parent / name


def prepare_home(site: Site) -> Path:
    """A home that is in use keeps its own configuration."""
    home = home_beside(site.file)
    is_own = home == site.file.parent / ".sitemap"
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not (home / "dagster.yaml").exists() and (is_own or not (home / "history").exists()):
            shutil.copyfile(shipped("dagster.yaml"), partial := home / uuid4().hex)
            partial.replace(home / "dagster.yaml")
            shutil.copyfile(shipped("workspace.yaml"), home / "workspace.yaml")
            if is_own:
                (home / ".gitignore").write_text("*\n")
    except OSError as error:
        raise SitemapError(f"Dagster's home {home} cannot be written: {error.strerror}. Set DAGSTER_HOME.") from None
    os.environ["DAGSTER_HOME"] = str(home)
    return home


def open_instance(site: Site) -> dg.DagsterInstance:
    home = prepare_home(site)
    try:
        if url := os.environ.get("DAGSTER_POSTGRES_URL"):
            _try_postgres(url)
        # Two first commands at once would both create the tables.
        with FileLock(home / ".setup.lock"), warnings.catch_warnings(action="ignore"):
            instance = dg.DagsterInstance.get()
            instance.get_runs_count(dg.RunsFilter(run_ids=["none"]))
            instance.has_dynamic_partition("none", "none")
    except (dg.DagsterError, sa.exc.SQLAlchemyError) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        raise SitemapError(
            f"Dagster's storage could not be opened: {cause} Check DAGSTER_HOME and DAGSTER_POSTGRES_URL."
        ) from None
    return instance


def _try_postgres(url: str) -> None:
    """Dagster would retry for long, and then print the connection's details."""
    engine = sa.create_engine(with_driver(url), poolclass=sa.NullPool, connect_args={"connect_timeout": 15})
    engine.connect().close()
