"""Runs a Substrait plan through `flink-gpu substrait`."""

import contextlib
import datetime
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from flink_gpu import _embedding
from flink_gpu._function import Function

if TYPE_CHECKING:
    import pyarrow as pa

_GRACE_SECONDS = 30


class PlanError(RuntimeError):
    """A plan was refused, or its job failed. The message names the part and the cause."""


def run_substrait(
    plan: Any,
    topics: Mapping[str, str | os.PathLike[str]],
    *,
    functions: Function | Iterable[Function] = (),
    window: datetime.timedelta | str | None = None,
    slide: datetime.timedelta | str | None = None,
    time: str | None = None,
    as_filter: bool = False,
    json_options: Mapping[str, object] | None = None,
    engine: Literal["auto", "cudf", "cpu"] = "auto",
    options: Mapping[str, object] | None = None,
    allow_embedded_code: bool = False,
    launcher: str | os.PathLike[str] | None = None,
) -> "pa.RecordBatchReader":
    """Runs a plan over files of JSON messages, and returns its result as the job gives it.

    The job ends with the reader: when that has been read, or is dropped.

    Args:
        plan: A plan in any form that `embed_functions` takes, such as one that Ibis has compiled.
        topics: The file of each table, with a message in each line.
        functions: The Python functions that the plan calls.
        window: The size of the windows that the plan's aggregate is computed for, such as "1h".
            Without it, the whole input is one window.
        slide: How often a window starts, if not when the last one ends.
        time: The column that holds the event time for the windows.
        as_filter: Whether an extended expression is a filter, and not a projection.
        json_options: Options of Flink's json format, such as "timestamp-format.standard".
        engine: "auto" takes the cpu engine only where there is no GPU.
        options: Configuration options of Flink and of flink-gpu.
        allow_embedded_code: Whether functions that are in the plan already may run.
        launcher: The script `flink-gpu` of a checkout. By default it is the one beside this
            package's source, on the PATH or in the working directory.

    Raises:
        PlanError: Here if the plan is refused, and from the reader if the job fails.
    """
    import pyarrow as pa

    own = [functions] if isinstance(functions, Function) else list(functions)
    data, trusted = _embedding.embed(plan, own) if own else (_embedding.as_bytes(plan), False)
    # A pickle needs the Python that made it.
    settings = {"gpu.python.executable": sys.executable, **(options or {})}
    choices = {"engine": engine, "window": window, "slide": slide, "time": time}
    arguments = [
        *(f"--topic={name}={os.fspath(file)}" for name, file in topics.items()),
        *(f"--{key}={_text(value)}" for key, value in choices.items() if value is not None),
        *(f"--json={key}={_text(value)}" for key, value in (json_options or {}).items()),
        *(f"-D{key}={_text(value)}" for key, value in settings.items()),
        *(["--filter"] if as_filter else []),
        *(["--allow-embedded-code"] if allow_embedded_code or trusted else []),
    ]
    job = _Job([_launcher(launcher), "substrait", *arguments], data)
    return pa.RecordBatchReader.from_batches(job.schema, job)


def _text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        return f"{value // datetime.timedelta(milliseconds=1)}ms"
    return str(value)


def _launcher(given: str | os.PathLike[str] | None) -> str:
    if given is not None:
        return os.path.abspath(given)
    # The source is in flink-gpu-udf/src/main/python.
    checkout = [each.parent for each in Path(__file__).parents if each.name == "flink-gpu-udf"]
    found = shutil.which(
        "flink-gpu", path=os.pathsep.join([*map(str, checkout), *os.get_exec_path(), os.getcwd()])
    )
    if found is None:
        raise PlanError(
            "Cannot find the script flink-gpu. Put its checkout on the PATH, or pass launcher."
        )
    return found


class _Job:
    """Starts the command and iterates over its record batches. Dropping this object stops it."""

    def __init__(self, command: list[str], plan: bytes) -> None:
        import pyarrow as pa

        resources = contextlib.ExitStack()
        self._end = weakref.finalize(self, resources.close)
        try:
            folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
            (folder / "plan").write_bytes(plan)
            self._errors = folder / "errors"
            with self._errors.open("wb") as errors:
                self._process = subprocess.Popen(
                    [*command, str(folder / "plan")], stdout=subprocess.PIPE, stderr=errors
                )
            resources.callback(_stop, self._process)
            try:
                self._stream = pa.ipc.open_stream(self._process.stdout)
            except (pa.ArrowInvalid, OSError) as error:
                raise self._failure(error) from None
        except BaseException:
            self._end()
            raise
        self.schema = self._stream.schema

    def __iter__(self) -> "_Job":
        return self

    def __next__(self) -> "pa.RecordBatch":
        import pyarrow as pa

        try:
            return self._stream.read_next_batch()
        except StopIteration:
            # pyarrow treats a stream that breaks off between two batches as complete, so check the
            # exit status.
            if self._process.wait() != 0:
                raise self._failure(None) from None
            self._end()
            raise
        except (pa.ArrowInvalid, OSError) as error:
            raise self._failure(error) from None

    def _failure(self, unreadable: Exception | None) -> PlanError:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE_SECONDS)
        if self._end.alive:
            said = self._errors.read_text("utf-8", "replace").strip()
            status = self._process.returncode
            cause = f"flink-gpu ended with status {status}" if status else str(unreadable)
            self._message = said if status in (1, 2) and said else f"{cause}. {said}".strip()
            self._end()
        return PlanError(self._message)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """Stops the command, first by SIGTERM, so that it removes its broker's and cluster's files."""
    with process:
        assert process.stdout
        process.stdout.close()
        process.terminate()
        try:
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
