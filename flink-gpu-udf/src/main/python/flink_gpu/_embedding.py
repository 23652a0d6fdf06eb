"""Puts functions into a Substrait plan, in the format that EmbeddedFunction.java declares."""

import base64
import hashlib
import json
import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from flink_gpu import _wire
from flink_gpu._function import Function

TYPE_URL = "type.googleapis.com/flinkgpu.v1.PythonFunctions"

# A function's fields, in the order of their numbers from 1.
_FIELDS = ("name", "inputs", "returns", "pickle", "sha256")

# The numbers of Substrait's fields.
_CONTENT, _OUTPUT_NAMES, _ENHANCEMENT = 3, 3, 2
_EXTENSIONS_OF_PLAN, _EXTENSIONS_OF_EXPRESSIONS = 4, 5

Entry = dict[str, bytes]


def embed_functions(plan: Any, functions: Function | Iterable[Function]) -> bytes:
    """Returns the plan with the functions' code in it, in the form that it had: binary or JSON.

    The plan calls each by its name. One replaces an embedded function of the same name.

    Args:
        plan: A plan or extended expressions: bytes or a buffer, as from pyarrow; a Protobuf
            message, as from Ibis; JSON as text or as a dict; or the path of a file.
        functions: Scalar functions and aggregates that `udf` has marked.
    """
    return embed(plan, functions)[0]


def embed(plan: Any, functions: Function | Iterable[Function]) -> tuple[bytes, bool]:
    """Returns the plan with the functions embedded, and whether it holds no other code."""
    data = as_bytes(plan)
    entries = _entries([functions] if isinstance(functions, Function) else list(functions))
    tree = _as_json(data)
    try:
        form = _Binary(data) if tree is None else _Json(tree)
        kept = [each for each in form.entries() if each["name"].lower() not in entries]
        return form.with_entries([*kept, *entries.values()]), not kept
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"Cannot embed functions in this Substrait plan: {error}.") from None


def as_bytes(plan: Any) -> bytes:
    if hasattr(plan, "SerializeToString"):
        return bytes(plan.SerializeToString())
    if isinstance(plan, dict):
        return json.dumps(plan).encode()
    if isinstance(plan, str) and plan.lstrip("\ufeff \t\r\n").startswith("{"):
        return plan.encode()
    if isinstance(plan, str | os.PathLike):
        return Path(plan).read_bytes()
    try:
        return bytes(memoryview(plan))
    except TypeError:
        raise TypeError(
            "A plan is bytes, a Protobuf message, JSON or a path, and not"
            f" {type(plan).__name__}. Serialize or compile it to Substrait first."
        ) from None


def _as_json(data: bytes) -> dict[str, Any] | None:
    try:
        tree = json.loads(data)
    except ValueError as error:
        # A binary plan may begin with a line feed and a brace, but never with the brace.
        if data.startswith(b"{"):
            raise ValueError(f"The plan's JSON is damaged: {error}.") from None
        return None
    return tree if isinstance(tree, dict) else None


def _entries(functions: list[Function]) -> dict[bytes, Entry]:
    """Returns each function's embedded fields, keyed by its name in lower case."""
    entries: dict[bytes, Entry] = {}
    for function in functions:
        if not isinstance(function, Function):
            raise TypeError(f"{function!r} is not marked with flink_gpu.udf.")
        declared = function._declaration
        if declared.kind == "table":
            raise ValueError(f"A plan cannot call the table function {declared.name}.")
        if declared.name.encode().lower() in entries:
            raise ValueError(f"Two functions are named {declared.name}.")
        code = pickle.dumps(function)
        entries[declared.name.encode().lower()] = {
            "name": declared.name.encode(),
            "inputs": declared.inputs.encode(),
            "returns": declared.returns.encode(),
            "pickle": code,
            "sha256": hashlib.sha256(code).hexdigest().encode(),
        }
    return entries


def _check_enhancement(type_url: str) -> None:
    if type_url not in ("", TYPE_URL):
        raise ValueError(f"it has the enhancement {type_url}, and a plan can have only one")


class _Binary:
    def __init__(self, data: bytes) -> None:
        content = _wire.values(data, _CONTENT)
        if not content:
            raise ValueError("it has neither a relation nor an expression")
        named = _wire.values(content[0], _OUTPUT_NAMES)
        self._number = _EXTENSIONS_OF_EXPRESSIONS if named else _EXTENSIONS_OF_PLAN
        self._rest = _wire.without(data, self._number)
        self._extensions = b"".join(_wire.values(data, self._number))

    def entries(self) -> list[Entry]:
        enhancement = b"".join(_wire.values(self._extensions, _ENHANCEMENT))
        _check_enhancement(b"".join(_wire.values(enhancement, 1)).decode())
        return [
            {name: b"".join(_wire.values(each, number)) for number, name in enumerate(_FIELDS, 1)}
            for each in _wire.values(b"".join(_wire.values(enhancement, 2)), 1)
        ]

    def with_entries(self, entries: list[Entry]) -> bytes:
        functions = [
            b"".join(_wire.field(number, each[name]) for number, name in enumerate(_FIELDS, 1))
            for each in entries
        ]
        value = b"".join(_wire.field(1, function) for function in functions)
        enhancement = _wire.field(1, TYPE_URL.encode()) + _wire.field(2, value)
        others = _wire.without(self._extensions, _ENHANCEMENT)
        return self._rest + _wire.field(
            self._number, others + _wire.field(_ENHANCEMENT, enhancement)
        )


class _Json:
    def __init__(self, tree: dict[str, Any]) -> None:
        self._tree = tree
        spellings = [tree.pop(key, None) for key in ("advancedExtensions", "advanced_extensions")]
        self._extensions: dict[str, Any] = spellings[0] or spellings[1] or {}

    def entries(self) -> list[Entry]:
        enhancement = self._extensions.get("enhancement") or {}
        _check_enhancement(enhancement.get("@type", ""))
        return [
            {name: each[name].encode() for name in _FIELDS}
            | {"pickle": base64.b64decode(each["pickle"])}
            for each in enhancement.get("functions", [])
        ]

    def with_entries(self, entries: list[Entry]) -> bytes:
        functions = [each | {"pickle": base64.b64encode(each["pickle"])} for each in entries]
        enhancement = {
            "@type": TYPE_URL,
            "functions": [{name: each[name].decode() for name in _FIELDS} for each in functions],
        }
        extensions = self._extensions | {"enhancement": enhancement}
        return json.dumps(self._tree | {"advancedExtensions": extensions}, indent=2).encode()
