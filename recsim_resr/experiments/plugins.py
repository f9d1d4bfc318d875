"""Scenario, agent and ranker files: finding them, carrying them to workers, and loading them."""

import ast
import functools
import hashlib
import importlib.util
import linecache
import sys
import traceback
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from recsim_resr.errors import UserError
from recsim_resr.settings import unknown

Kind = Literal["scenario", "agent", "ranker"]
_PACKAGE = Path(__file__).parents[1]
# A wheel has the scenarios inside the package, a checkout beside it.
_SCENARIOS = next(p for p in (_PACKAGE / "scenarios", _PACKAGE.parent / "scenarios") if p.is_dir())
_FOLDERS = {"scenario": _SCENARIOS, "agent": _PACKAGE / "agents", "ranker": _PACKAGE / "rankers"}


@dataclass(frozen=True)
class Plugin:
    """A file's text, which is all that a worker on another machine needs."""

    kind: Kind
    name: str
    path: str
    source: str
    built_in: bool

    @property
    def sha256(self) -> str | None:
        """Identifies a user's file. Built-in ones go by name, so that runs survive upgrades."""
        return None if self.built_in else hashlib.sha256(self.source.encode()).hexdigest()

    @property
    def description(self) -> str:
        return (ast.get_docstring(ast.parse(self.source)) or "").partition("\n")[0]

    @property
    def module(self) -> types.ModuleType:
        return _load(self)


def built_in(kind: Kind) -> dict[str, Path]:
    paths = _FOLDERS[kind].glob("[a-z]*.py")
    return dict(sorted((path.stem.replace("_", "-"), path) for path in paths))


def find(kind: Kind, name_or_path: str | Path) -> Plugin:
    name, known = str(name_or_path), built_in(kind)
    if name not in known and not name.endswith(".py"):
        raise unknown(kind, name, known)
    path = known.get(name, Path(name).expanduser())
    try:
        source = importlib.util.decode_source(path.read_bytes())
    except (OSError, SyntaxError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"Cannot read the {kind} file {path}: {reason}.") from error
    return Plugin(kind, name if name in known else path.stem, str(path), source, name in known)


def located(error: Exception, plugin: Plugin) -> UserError:
    """A failure in a plugin's own code, as one message with its line."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == plugin.path]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    place = plugin.path if line is None else f"{plugin.path}, line {line}"
    return UserError(f"The {plugin.kind} file {place} failed: {type(error).__name__}: {error}")


@functools.cache
def _load(plugin: Plugin) -> types.ModuleType:
    name = f"recsim_resr_{plugin.kind}_{plugin.name}" if plugin.built_in else f"_{plugin.sha256}"
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = plugin.path
    # Pydantic and AutoGraph read source text, and a worker may not have the file.
    linecache.cache[plugin.path] = (0, None, plugin.source.splitlines(keepends=True), plugin.path)
    try:
        exec(compile(plugin.source, plugin.path, "exec"), vars(module))
    except UserError:
        raise
    except Exception as error:
        raise located(error, plugin) from error
    if not callable(getattr(module, "build", None)):
        raise UserError(f"The {plugin.kind} file {plugin.path} defines no function build().")
    return module
