"""Makes the readers of Python sources: a user's own function, or the value of a Dagster asset.

The site file names a function by a reference such as `pages:products`, which is a module and a name in it.
"""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from sitemap_pipeline.config.site import Site
from sitemap_pipeline.errors import ConfigError, SitemapError, SourceError
from sitemap_pipeline.sources.feed import Feed, Reader, Stopped
from sitemap_pipeline.sources.python_values import emit_value


def resource_names(site: Site, name: str) -> list[str]:
    """Import a source's function, and name the Dagster resources that it needs: its parameters without defaults."""
    reference, folder = _reference(site, name), site.file.parent
    try:
        with _users_code(reference, folder):
            return _required(_parameters(_function(reference, folder)))
    except SourceError as error:
        raise SourceError(f'{site.where("sources", name, "python")}: source "{name}": {error}') from None


def function_reader(site: Site, name: str, resources: Mapping[str, object]) -> Reader:
    """Make a reader that calls a source's function with each of these resources that it has a parameter for."""
    return partial(_read_function, site=site, name=name, resources=resources)


def value_reader(value: object) -> Reader:
    """Make a reader of an asset's value: a frame, an Arrow table, a list of dicts, or a dict of those by partition."""
    return partial(_read_value, value=value)


def only_in_dagster(site: Site, name: str, needs: str) -> ConfigError:
    """Make the error for a source that `needs` something of a Dagster project, such as `the asset shop/products`."""
    return ConfigError(
        f'{site.where("sources", name)}: source "{name}" needs {needs}, which only your Dagster project can give it. '
        "Run the job from Dagster."
    )


def _read_function(feed: Feed, site: Site, name: str, resources: Mapping[str, object]) -> None:
    reference, folder = _reference(site, name), site.file.parent
    with _users_code(reference, folder):
        function = _function(reference, folder)
        parameters = _parameters(function)
        if missing := [each for each in _required(parameters) if each not in resources]:
            raise only_in_dagster(site, name, f"the resource {' and the resource '.join(missing)}")
        given = [each for each in parameters if each.name in resources]
        by_position = [resources[each.name] for each in given if each.kind is each.POSITIONAL_ONLY]
        by_name = {each.name: resources[each.name] for each in given if each.kind is not each.POSITIONAL_ONLY}
        emit_value(feed, function(*by_position, **by_name), reference)


def _read_value(feed: Feed, value: object) -> None:
    with _users_code("its asset", None):
        emit_value(feed, value, "its asset")


@contextmanager
def _users_code(label: str, folder: Path | None) -> Iterator[None]:
    """Turn any exception into a SourceError that starts with `label`, and names the last line run in `folder`."""
    try:
        yield
    except (SitemapError, Stopped):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if folder and _is_users_file(Path(frame.filename), folder)]
        where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
        raise SourceError(f"{label} failed{where} with {type(error).__name__}: {error}") from None


def _is_users_file(file: Path, folder: Path) -> bool:
    """Tell whether a file is the user's own. The site's folder often holds a virtual environment too."""
    return file.is_relative_to(folder) and "site-packages" not in file.parts


def _reference(site: Site, name: str) -> str:
    reference = site.sources[name].python
    assert reference
    return reference


def _function(reference: str, folder: Path) -> Callable[..., object]:
    module, _, attribute = reference.partition(":")
    function: Callable[..., object] = getattr(_module(module, folder), attribute)
    return function


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    """Give the parameters that have a name of their own, which `*args` and `**kwargs` do not."""
    parameters = inspect.signature(function).parameters.values()
    return [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def _required(parameters: list[inspect.Parameter]) -> list[str]:
    return [each.name for each in parameters if each.default is each.empty]


def _module(name: str, folder: Path) -> ModuleType:
    """Import a module. A file beside the site file is loaded on its own, as two sites may each have a `pages.py`."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    spec = None if "." in name else PathFinder.find_spec(name, [str(folder)])
    if not spec or not spec.loader:
        return import_module(name)
    if getattr(sys.modules.get(name), "__file__", None) == spec.origin:
        return sys.modules[name]
    module = module_from_spec(spec)
    # If another module has this name already, it keeps it, and this one stays unlisted.
    sys.modules.setdefault(name, module)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        if sys.modules[name] is module:
            del sys.modules[name]
        raise
    return module
