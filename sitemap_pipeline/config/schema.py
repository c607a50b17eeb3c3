"""This module makes the site file's JSON Schema from the config types, for editors."""

import json
from typing import Any

from sitemap_pipeline.config.site import Site


def site_schema() -> str:
    schema = _allowing_variables(Site.model_json_schema())
    return json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2) + "\n"


def _allowing_variables(node: Any) -> Any:
    """Copy a schema so that `${NAME}` may also stand for each flag, number or choice in it."""
    if isinstance(node, list):
        return [_allowing_variables(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: value if key == "default" else _allowing_variables(value) for key, value in node.items()}
    if node.get("type") in ("boolean", "integer", "number") or "enum" in node:
        about = {key: node.pop(key) for key in ("title", "description", "default") if key in node}
        return {**about, "anyOf": [node, {"type": "string", "pattern": r"\$\{"}]}
    return node
