"""The package uses Dagster only through names that Dagster exports, so that an upgrade of Dagster does not break it."""

import ast
from pathlib import Path

import dagster as dg
import pytest

import sitemap_pipeline

# dagster_celery.app is the module that dagster-celery gives a Celery worker to load.
PUBLIC_MODULES = {"dagster", "dagster_postgres", "dagster_celery", "dagster_celery.app"}


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module or ""] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
            yield from (name for name in modules if name.startswith("dagster") and name not in PUBLIC_MODULES)
        elif isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value)
            is_private = node.attr.startswith("_") and not node.attr.startswith("__") and node.attr != "_asdict"
            if (is_private and owner != "self") or (owner == "dg" and node.attr not in vars(dg)):
                yield ast.unparse(node)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "dagster._" in node.value:
            yield node.value


def test_no_module_uses_a_private_name_of_dagsters():
    files = list((Path(sitemap_pipeline.__file__).parent / "orchestration").glob("*.py"))
    assert len(files) > 10
    assert [(file.name, use) for file in files for use in private_uses(file.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "from dagster._core.storage import tags",
        "import dagster_celery.executor",
        "self._instance._event_storage",
        "dg.SqliteEventLogStorage",
        "import_module('dagster._check')",
    ],
)
def test_the_check_sees_each_kind_of_private_use(source):
    assert list(private_uses(source))
