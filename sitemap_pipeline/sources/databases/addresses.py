"""Reads a database's URL from the site file, and keeps the secrets in it out of what is shown or stored."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, without_secrets

# A URL with no driver gets the one that we install. So does one that an async application shares with us.
_DRIVERS = {
    **dict.fromkeys(("postgres", "postgresql", "postgresql+asyncpg"), "postgresql+psycopg2"),
    **dict.fromkeys(("mysql", "mysql+aiomysql", "mysql+asyncmy"), "mysql+pymysql"),
    **dict.fromkeys(("mariadb", "mariadb+aiomysql", "mariadb+asyncmy"), "mariadb+pymysql"),
    "sqlite+aiosqlite": "sqlite",
}


def database_url(site: Site, name: str) -> sa.URL:
    """Give the URL of the database with this name. An error never repeats it, as it may hold a password anywhere."""
    text = site.database_url(name).strip()
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or _is_split_wrongly(text, url):
        raise ConfigError(
            f'{site.where("databases", name)}: database "{name}" is not a URL such as postgresql://user@host/name or '
            "sqlite:///site.db. Percent-encode any @, / or : in the password and in the options."
        )
    return url.set(drivername=_DRIVERS.get(url.drivername.lower(), url.drivername))


def _is_split_wrongly(text: str, url: sa.URL) -> bool:
    """Tell whether a bare @ has made a part of a password the host, which a driver's errors would repeat.

    That happens in `me:p@ss@host`, and in `host:5432/db?password=p@ss`, where the port is taken to start a password.
    """
    if url.password is None:
        return "@" in (url.host or "")
    written_password, _, rest = text.partition("://")[2].partition(":")[2].partition("@")
    is_port_and_options = re.match(r"\d+(/[^?]*)?\?\w+=", written_password)
    return "@" in rest or bool(is_port_and_options)


def public_address(url: sa.URL) -> str:
    """Give the URL without its password, and without the options that hold a secret."""
    options = {option: values for option, values in url.normalized_query.items() if not _is_secret(option, values)}
    public = sa.URL.create(url.drivername, url.username, None, url.host, url.port, url.database, options)
    return public.render_as_string()


def hide_secrets(message: str, url: sa.URL) -> str:
    """Give a driver's message with stars wherever it repeats one of the URL's secrets."""
    secrets = [url.password or ""]
    for option, values in url.normalized_query.items():
        if _is_secret(option, values):
            secrets += values
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
    return message


def _is_secret(option: str, values: Sequence[str]) -> bool:
    """Tell whether an option is a secret, as `token` is, or holds one, as `odbc_connect=UID=me;PWD=x` does."""
    written = f"?{option}={';'.join(values)}"
    return without_secrets(written) != written
