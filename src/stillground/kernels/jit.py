"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first use, as serial code that runs without the GIL.

    numba's own `parallel=True` kills the process under two calling threads or after a fork.
    """
    # numba watches only a kernel's own file, but compiles in what it uses from the files beside
    # it. The name is part of its cache's key.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})(
        function
    )
    with suppress(RuntimeError):  # Where no folder is writable, each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


@cache
def _digest(folder: Path) -> str:
    sources = sorted([*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")])
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
