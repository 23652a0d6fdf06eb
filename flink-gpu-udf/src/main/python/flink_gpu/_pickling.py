"""The pickled form of a function.

The outer layer is plain data that any Python version reads. It contains the code, as cloudpickle
wrote it, and the source of that cloudpickle, which a worker may lack. Pickles refer to `restore` by
name, so its module, name and parameters are a stored format.
"""

import dataclasses
import functools
import inspect
import io
import pickle
import sys
import sysconfig
import types
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flink_gpu._function import Declaration, Function

FORMAT = 1
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclasses.dataclass(frozen=True)
class Pickled:
    """Code that is unpickled only where it is to run."""

    python: str
    code: bytes
    cloudpickle: bytes

    def __call__(self) -> Callable[..., Any]:
        if self.python != PYTHON:
            raise pickle.UnpicklingError(
                f"it was pickled by Python {self.python}, but {sys.executable} is Python {PYTHON}."
                " Pickle it again with that, or change gpu.python.executable."
            )
        if "cloudpickle" not in sys.modules:
            _import_cloudpickle(self.cloudpickle)
        code: Callable[..., Any] = pickle.loads(self.code)
        return code


def reduce(function: Function) -> tuple[Any, ...]:
    load = function._load
    pickled = load if isinstance(load, Pickled) else _pickle(load())
    declaration = dataclasses.asdict(function._declaration)
    return restore, (FORMAT, declaration, *dataclasses.astuple(pickled))


def restore(version: int, declaration: dict[str, Any], *parts: Any) -> Function:
    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"function {declaration.get('name')} was pickled by a later flink_gpu, in format"
            f" {version}. This one reads up to {FORMAT}."
        )
    return Function(Declaration(**declaration), Pickled(*parts))


def _pickle(code: Callable[..., Any]) -> Pickled:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, Function):
                # A marked function that the code calls, perhaps itself, goes into this same pickle.
                state = {"_declaration": value._declaration, "_load": value._load}
                return object.__new__, (Function,), state
            return super().reducer_override(value)

    # Pickle the helpers in the function's own module by value, like those of a script.
    module = inspect.getmodule(code.func if isinstance(code, functools.partial) else code)
    own = (
        module is not None
        and not _is_installed(module)
        and module.__name__ not in cloudpickle.list_registry_pickle_by_value()
    )
    if own:
        cloudpickle.register_pickle_by_value(module)
    try:
        output = io.BytesIO()
        Pickler(output).dump(code)
    finally:
        if own:
            cloudpickle.unregister_pickle_by_value(module)
    return Pickled(PYTHON, output.getvalue(), _source_of(cloudpickle))


def _is_installed(module: types.ModuleType) -> bool:
    file = getattr(module, "__file__", None)
    return (
        file is None
        or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
        or not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    )


def _source_of(package: types.ModuleType) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as files:
        for file in sorted(Path(str(package.__file__)).parent.glob("*.py")):
            files.write(file, f"{package.__name__}/{file.name}")
    return archive.getvalue()


def _import_cloudpickle(archive: bytes) -> None:
    import tempfile

    with tempfile.NamedTemporaryFile(suffix=".zip") as file:
        file.write(archive)
        file.flush()
        sys.path.insert(0, file.name)
        try:
            import cloudpickle  # noqa: F401
        finally:
            sys.path.remove(file.name)
