"""A user's own method, named as module:factory."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from stillground.errors import OptionError
from stillground.evaluation.fingerprints import (
    Digests,
    code_digest,
    file_digest,
    is_installed,
    locate,
    stamp,
    versions,
)
from stillground.evaluation.method import Method, MethodError, Running, Setting
from stillground.frames import Frame

_NO_WEIGHTS = ("/dev/", "/proc/", "/sys/")

# Each file's stamp, by module. Kept for the process's life: weights may be loaded only once.
_files_read: defaultdict[str, dict[str, str]] = defaultdict(dict)
_watched: str | None = None


@dataclass(frozen=True, eq=False)
class CustomMethod(Method):
    module: str
    factory: str
    folder: Path  # where the module is looked for first

    def _code(self) -> object:
        spec = locate(self.module, self.folder)
        if not spec:
            raise OptionError(
                f"{self.label}: there is no module {self.module!r}, in {self.folder} or installed"
            )
        installed = spec.origin and is_installed(spec.origin)
        version = versions(self.module.partition(".")[0]) if installed else None
        return self.module, self.factory, code_digest(self.module, self.folder), version

    @contextmanager
    def start(self, setting: Setting) -> Iterator[Running]:
        with self._watching():
            subtractor = self._factory()(**self.options)
        if not callable(getattr(subtractor, "apply", None)):
            kind = type(subtractor).__name__
            raise MethodError(f"{self.factory} returned {kind}, which has no apply method")

        def apply(_: int, frame: Frame) -> object:
            with self._watching():
                return subtractor.apply(frame.copy())  # The other methods get the same frame.

        yield Running(
            apply,
            lambda: getattr(subtractor, "probability", None),
            self._digests,
        )

    def _digests(self) -> Digests:
        """A checkpoint that training has replaced since it was read matches no file."""
        return {
            path: file_digest(path) if stamp([Path(path)]) == then else "replaced"
            for path, then in _files_read[self.module].items()
            if Path(path).exists()
        }

    def _factory(self) -> Any:
        # Python takes a cached file for current if the source's size and second are unchanged.
        sys.dont_write_bytecode = True
        sys.path[:] = dict.fromkeys([str(self.folder), *sys.path])
        factory = resolve_name(f"{self.module}:{self.factory}")
        found = getattr(sys.modules[self.module], "__file__", None)
        meant = locate(self.module, self.folder)
        if found and meant and meant.origin and not Path(found).samefile(meant.origin):
            raise MethodError(f"the name {self.module} is taken by {found}; rename your module")
        return factory

    @contextmanager
    def _watching(self) -> Iterator[None]:
        global _watched
        _listen_for_files()
        _watched = self.module
        try:
            yield
        finally:
            _watched = None


@cache
def _listen_for_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _watched and event == "open":
            name, _, flags = arguments
            if not isinstance(name, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                path = Path(os.fsdecode(name)).absolute()
                if _may_be_weights(str(path)):
                    _files_read[_watched].setdefault(str(path), stamp([path]))

    sys.addaudithook(note)


def _may_be_weights(path: str) -> bool:
    elsewhere = path.startswith(_NO_WEIGHTS) or "__pycache__" in path or is_installed(path)
    return not elsewhere and os.path.isfile(path)  # noqa: PTH113 - never raises
