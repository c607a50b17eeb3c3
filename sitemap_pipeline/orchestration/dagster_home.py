"""This module finds and prepares Dagster's home, and opens the instance in it for a command.

The home is the folder in which Dagster keeps its configuration and, without PostgreSQL, its history. It is
DAGSTER_HOME if that is set, and else `.sitemap` beside the site file.
"""

import os
import re
import shutil
import tempfile
import warnings
from pathlib import Path
from uuid import uuid4

import dagster as dg
import sqlalchemy as sa
from filelock import FileLock

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, SitemapError

POSTGRES_VARIABLE = "DAGSTER_POSTGRES_URL"
OWN_FOLDER = ".sitemap"
STORAGE_MODULE = "sitemap_pipeline.orchestration.storage"


def shipped_file(name: str) -> Path:
    """Find dagster.yaml or workspace.yaml, which lie at the top of a checkout and inside the package in a wheel."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).exists() else package.parent / name


def dagster_home_of(site_file: Path) -> Path:
    return Path(os.environ.get("DAGSTER_HOME") or site_file.parent / OWN_FOLDER).expanduser().absolute()


def postgres_url() -> str | None:
    """Return the address of Dagster's PostgreSQL as Dagster needs it, or None if the environment names none."""
    given = os.environ.get(POSTGRES_VARIABLE)
    if not given:
        return None
    # With a second @, the rest of the password would be taken for the host, and errors show the host.
    if re.search("://[^:]*:.*@.*@", given):
        raise ConfigError(f"{POSTGRES_VARIABLE} has more than one @. Write an @ in the password as %40.")
    try:
        url = sa.make_url(given)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        raise ConfigError(f"{POSTGRES_VARIABLE} is not a PostgreSQL URL, such as postgresql://dagster@host/dagster.")
    # SQLAlchemy reads a plain postgresql:// as psycopg 3, on which Dagster's event writes fail.
    return url.set(drivername="postgresql+psycopg2").render_as_string(hide_password=False)


def sqlite_settings(folder: Path) -> dict[str, object]:
    """Return the instance settings that keep Dagster's history in SQLite files in this folder."""
    # Dagster puts the path into a URL as it is.
    if sa.make_url(f"sqlite:///{folder}").database != str(folder):
        raise ConfigError(
            f"Dagster cannot keep its history in {folder}, because it reads that path as a URL. "
            "Set DAGSTER_HOME to a folder without ? or a code such as %20 in its path."
        )
    return {"storage": {"sqlite": {"base_dir": str(folder)}}}


def is_prepared_by_commands(folder: Path) -> bool:
    """Tell whether a Dagster home has the dagster.yaml that this package ships, and not one of the user's own."""
    settings_file = folder / "dagster.yaml"
    return settings_file.exists() and STORAGE_MODULE.encode() in settings_file.read_bytes()


def open_instance(site: Site) -> dg.DagsterInstance:
    """Open the site's Dagster instance, and prepare its folder first if that is new."""
    folder = dagster_home_of(site.file)
    url = postgres_url()
    try:
        _prepare(folder, is_own=folder == site.file.parent / OWN_FOLDER)
        overrides = sqlite_settings(folder) if url is None and is_prepared_by_commands(folder) else None
        if url:
            _try_postgres(url)
        # The two queries make Dagster create its tables. The lock keeps two commands from doing that at once.
        with FileLock(folder / ".setup.lock"), warnings.catch_warnings(action="ignore"):
            instance = dg.DagsterInstance.local_temp(str(folder), overrides)
            instance.get_run_by_id("none")
            instance.has_dynamic_partition("none", "none")
    except OSError as error:
        raise SitemapError(f"Dagster's home {folder} cannot be written: {error.strerror}. Set DAGSTER_HOME.") from None
    except (dg.DagsterError, sa.exc.SQLAlchemyError) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        raise SitemapError(
            f"Dagster's storage could not be opened: {cause} Check DAGSTER_HOME and {POSTGRES_VARIABLE}."
        ) from None
    return instance


def _prepare(folder: Path, *, is_own: bool) -> None:
    """Give a new folder the shipped configuration. A folder that Dagster already uses keeps what it has."""
    folder.mkdir(parents=True, exist_ok=True)
    # Find out now whether the folder can be written. SQLite would open it read-only, and fail in the middle of the run.
    tempfile.TemporaryFile(dir=folder).close()
    if (folder / "dagster.yaml").exists() or (not is_own and (folder / "history").exists()):
        return
    for name in ("workspace.yaml", "dagster.yaml"):
        if not (folder / name).exists():
            partial = folder / uuid4().hex
            shutil.copyfile(shipped_file(name), partial)
            partial.replace(folder / name)
    if is_own:
        (folder / ".gitignore").write_text("*\n")


def _try_postgres(url: str) -> None:
    """Fail at once if the server cannot be reached. Dagster would retry for long, and then print the address."""
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"connect_timeout": 15})
    engine.connect().close()
