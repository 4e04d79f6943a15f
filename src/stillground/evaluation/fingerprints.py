"""Digests of code, weights and data, to tell when a finished score is out of date."""

import ast
import hashlib
import json
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_OURS = "stillground"

Digests = dict[str, str | None]  # of files, by path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def file_digest(path: Path | str) -> str | None:
    """None if it cannot be read."""
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def stamp(paths: Iterable[Path]) -> str:
    """Changes when any of the files is written to, moved or removed; quick, as none is read."""

    def of(path: Path) -> object:
        with suppress(OSError):
            status = path.stat()
            return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    return digest([of(path) for path in paths])


def files_named(texts: Iterable[object], *folders: Path) -> list[Path]:
    """The files that any of `texts` names, from any of `folders`."""
    paths = (folder / text for text in texts if isinstance(text, str) for folder in folders)
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 - never raises


def is_installed(path: str) -> bool:
    """Whether the file belongs to Python or to an installed package, which has a version."""
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return path.startswith(tuple(os.path.join(folder, "") for folder in folders))  # noqa: PTH118


def versions(module: str) -> list[str]:
    """Of the distributions that supply a top-level module."""
    return sorted(f"{name} {metadata.version(name)}" for name in _suppliers().get(module, ()))


def locate(module: str, folder: Path | None = None) -> ModuleSpec | None:
    """Where `module` is, looking in `folder` first. None of its code is run."""
    package, _, _ = module.rpartition(".")
    if package:
        parent = locate(package, folder)
        places = parent and parent.submodule_search_locations
        # By its last name alone, as a namespace package would look for its imported parent.
        return PathFinder.find_spec(module.rpartition(".")[2], list(places)) if places else None
    near = PathFinder.find_spec(module, [str(folder)]) if folder else None
    with suppress(ImportError, ValueError):
        return near if near and near.origin else util.find_spec(module) or near
    return near


def code_digest(module: str, folder: Path | None = None) -> str:
    """Of `module`, of all that it imports, and of the files that their code names.

    Installed packages other than the module's own count by their versions, and for our own methods
    not at all. Nothing is imported.
    """
    home = module.partition(".")[0]
    parts: dict[str, object] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in parts or top in sys.stdlib_module_names or home == _OURS != top:
            continue
        spec = locate(name, folder)
        if not spec or not spec.origin:
            continue
        if top not in (home, _OURS) and is_installed(spec.origin):
            parts[top] = versions(top)
            continue
        source = Path(spec.origin)
        imports, texts = _mentions(source, name)
        named = files_named(texts, source.parent, *([] if top == _OURS else [Path()]))
        if name.startswith(f"{_OURS}.methods."):
            named += _weights_beside(source)
        parts[name] = [file_digest(path) for path in (source, *named)]
        waiting += imports
        # Our packages' first files lead to everything, and none changes what a method does.
        if "." in name and top != _OURS:
            waiting.append(name.rpartition(".")[0])
    return digest(parts)


def _mentions(source: Path, module: str) -> tuple[list[str], list[str]]:
    """The modules that a source file may import, and its strings."""
    try:
        nodes = list(ast.walk(ast.parse(source.read_bytes()))) if source.suffix == ".py" else []
    except (SyntaxError, ValueError):  # Importing it will say what is wrong.
        nodes = []
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    package = module if source.stem == "__init__" else module.rpartition(".")[0]
    imports = [name for node in nodes for name in _imported(node, package)]
    if module == f"{_OURS}.methods":  # The table of methods imports them by name.
        imports += [text.partition(":")[0] for text in texts if text.startswith(f"{module}.")]
    return imports, texts


def _imported(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):
            base = util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
            names_a_module = all(locate(f"{base}.{alias.name}") for alias in node.names)
            if not (base.startswith(_OURS) and names_a_module):
                yield base


def _weights_beside(source: Path) -> list[Path]:
    files = (path for path in source.parent.iterdir() if path.is_file())
    return sorted(path for path in files if path.suffix not in (".py", ".txt", ".partial"))


@cache
def _suppliers() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
