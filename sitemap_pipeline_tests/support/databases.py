"""The four databases that the tests read for real."""

from uuid import uuid4

import sqlalchemy as sa

KINDS = ("sqlite", "duckdb", "postgres", "mariadb")


def execute(url, *statements):
    """Run and commit each statement as it is written, and give the last one's first value."""
    url = url.replace("postgresql:", "postgresql+psycopg2:").replace("mariadb:", "mariadb+pymysql:")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
        return result.scalar() if result.returns_rows else None


def empty_database(kind, request, folder):
    """The URL of a new database of this kind."""
    if kind in ("sqlite", "duckdb"):
        return f"{kind}:///{folder}/own.{kind}"
    if kind == "postgres":
        return request.getfixturevalue("postgres")
    server, name = request.getfixturevalue("mariadb_server"), f"test_{uuid4().hex}"
    execute(server, f"create database {name}")
    return f"{server}/{name}"


def without_catalogue(url):
    """The URL of the same PostgreSQL database, for a role that can read the tables but not the catalogue."""
    role = f"reader_{uuid4().hex}"
    execute(
        url,
        f"create role {role} login",
        f"grant select on all tables in schema public to {role}",
        "revoke select on pg_attribute, pg_type from public",
    )
    return url.replace("postgres@", f"{role}@")
