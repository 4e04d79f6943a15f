"""A method and its options as one word of a command, such as `gmm:components=1,seed=2`."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple

_OPTION = re.compile(r"\s*[:,]\s*(?=[\w-]+\s*=)")
_WORDS = {"true": True, "false": False, "none": None}


class Spelling(NamedTuple):
    head: str  # all before the options, as it was written
    options: dict[str, Any]
    suffix: str  # the options, written tidily

    @property
    def name(self) -> str:
        return self.head.lower().replace("_", "-")


def parse_spelling(text: str) -> Spelling:
    head, *written = _OPTION.split(text.strip())
    pairs = {
        key.strip().replace("-", "_"): value.strip()
        for key, _, value in (pair.partition("=") for pair in written)
    }
    suffix = ":" * bool(pairs) + ",".join(f"{key}={value}" for key, value in pairs.items())
    return Spelling(head, {key: _value(value) for key, value in pairs.items()}, suffix)


def _value(text: str) -> Any:
    with suppress(SyntaxError, ValueError, TypeError):
        return ast.literal_eval(text)
    return _WORDS.get(text.lower(), text)
