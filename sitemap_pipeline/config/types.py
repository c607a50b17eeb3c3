"""These are the value types and spellings that the site file and the settings share."""

import ipaddress
import re
from typing import Annotated, Any
from urllib.parse import urlsplit

import idna
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

CHOOSER = "x-default"
"""This is the culture of a language chooser: a page that is in no language, and lets the visitor pick one."""

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Section(BaseModel):
    """A mapping in the site file. It refuses unknown keys, and its errors never repeat a value."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, hide_input_in_errors=True, defer_build=True
    )


def parse_origin(text: str) -> str:
    """Return scheme, host and port as crawlers compare them: in lower case and IDNA 2008, with no default port.

    Raises ValueError if the text is anything else than an origin.
    """
    parts = urlsplit(text.strip())
    if parts.scheme not in _DEFAULT_PORTS or not parts.hostname:
        raise ValueError("must be an origin such as https://example.com")
    if parts.path not in ("", "/") or re.search("[?#@]", text):
        raise ValueError("must be a scheme and a host only, with no path, query, fragment or password")
    try:
        port = f":{parts.port}" if parts.port not in (None, _DEFAULT_PORTS[parts.scheme]) else ""
        return f"{parts.scheme}://{_ascii_host(parts.hostname)}{port}"
    except ValueError:
        raise ValueError("must have a valid host name and port") from None


def _ascii_host(host: str) -> str:
    if ":" in host:
        return f"[{ipaddress.IPv6Address(host).compressed}]"
    # IDNA forbids the underscores and double dashes that some real ASCII hosts have.
    if re.fullmatch(r"(?=.{1,253}$)[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*", host):
        return host
    return idna.encode(host.removesuffix("."), uts46=True).decode()


def host_of(origin: str) -> str:
    """Return the host name of an origin or of a Host header, without its port."""
    return re.sub(r":\d*$", "", origin.rpartition("//")[2]).lower().removesuffix(".")


def fold(culture: str) -> str:
    """Spell a culture's name for comparing, so that `de-DE` and `de_de` are the same."""
    return culture.strip().lower().replace("_", "-")


def column_name(heading: str) -> str:
    """Spell a column's name for comparing, so that `Last Modified` and `last_modified` are the same."""
    return "_".join(heading.lower().split())


def matching(pattern: str, message: str) -> AfterValidator:
    """Make a validator that refuses, with this message, any text that the pattern does not match as a whole."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(message)
        return text

    return AfterValidator(check)


def _listed(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str) else value


def _lowered(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Origin = Annotated[str, AfterValidator(parse_origin)]
OneOrMany = BeforeValidator(_listed, json_schema_input_type=str | list[str] | None)
AnyCase = BeforeValidator(_lowered)
