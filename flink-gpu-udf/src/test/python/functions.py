"""Functions that work, for the tests of jobs."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flink_gpu import Column, udf


@udf(inputs=["BIGINT"], returns="BIGINT")
def twice(n):
    return pc.multiply(n, 2)


@udf(inputs=["BIGINT"], returns="BIGINT", arrays="pandas")
def plus_two(n):
    return n + 2


@udf(inputs=["DOUBLE", "BIGINT"], returns="DOUBLE", arrays="cupy")
def scale(x, by):
    return x * by


@udf(inputs=["BIGINT"], returns="BIGINT", arrays="cupy", skip_nulls=False)
def or_minus_one(n):
    return n.values if n.valid is None else np.where(n.valid, n.values, -1)


@udf(inputs=["BIGINT"], returns="STRING", arrays="cupy")
def library(n):
    name = type(n).__module__.encode()
    text = np.tile(np.frombuffer(name, "u1"), len(n))
    return Column(text, offsets=np.arange(len(n) + 1) * len(name))


@udf(inputs=["STRING"], returns="ROW<head STRING, size INT>", arrays="pandas")
def parts(text):
    return {"size": text.str.len(), "head": text.str[:1]}


@udf(inputs=["BIGINT"], returns="BIGINT")
class Numbered:
    """Numbers the rows that it is given, from 1."""

    def __init__(self):
        self.seen = 0

    def __call__(self, n):
        self.seen += len(n)
        return range(self.seen - len(n) + 1, self.seen + 1)


@udf(inputs=["BIGINT"], returns="BIGINT")
def noisy(n):
    print('{"error": "not a reply"}\n' + "x" * 200_000)
    print("to standard error", file=sys.stderr)
    os.write(1, b"\xff\x00 raw\n")
    ctypes.CDLL(None).puts(b"from C")
    subprocess.run(["sh", "-c", "echo a child; cat"], check=True)
    return n


@udf(inputs=["BIGINT"], returns="BIGINT")
def worker_id(n):
    return [os.getpid()] * len(n)


@udf(inputs=["BIGINT", "STRING"], returns="BIGINT")
def behind_gate(n, folder):
    """Creates the file `called`, and then waits for the file `open`."""
    gate = Path(folder[0].as_py())
    child = subprocess.Popen(["sleep", "600"])
    (gate / "new").write_text(f"{os.getpid()} {child.pid} {Path(__file__).parent}")
    (gate / "new").rename(gate / "called")
    while not (gate / "open").exists():
        time.sleep(0.005)
    child.kill()
    return n


@udf(inputs=["BIGINT"], returns="BIGINT")
class Previous:
    """Keeps its argument, and gives the first value of the batch before."""

    kept = None

    def __call__(self, n):
        before, self.kept = self.kept, n
        return [before and before[0].as_py()] * len(n)


@udf(kind="table", inputs="n BIGINT", returns="n BIGINT, copy INT")
def copies(table):
    """Repeats each row n times, and numbers the copies from 1."""
    rows = [(n, copy + 1) for n in table["n"].to_pylist() for copy in range(n or 0)]
    return {"n": [n for n, _ in rows], "copy": [copy for _, copy in rows]}


@udf(kind="table", inputs=["s STRING", "n BIGINT"], returns="n BIGINT, s STRING", arrays="pandas")
def even(frame):
    return frame[frame.n % 2 == 0]


@udf(kind="table", inputs="n BIGINT", returns="n BIGINT", arrays="cupy")
def spread(table):
    """Returns far more rows than a slot holds at first."""
    return {"n": np.repeat(table["n"].values, 100_000)}


@udf(inputs=["BIGINT"], returns="ARRAY<BIGINT>", arrays="cupy")
class Reusing:
    """Returns each result in the same array, which is larger than a slot is at first."""

    result = None

    def __call__(self, n):
        if self.result is None:
            self.result = np.tile(n, (1, 300_000))
        self.result[:] = n
        return self.result


@udf(inputs=["ARRAY<BIGINT>"], returns="BIGINT")
def last_element(lists):
    return [each[-1].as_py() for each in lists]


@udf(inputs=["BIGINT"], returns="STRING")
def temporary_folder(n):
    return [tempfile.mkdtemp()] * len(n)


@udf(kind="aggregate", inputs=["BIGINT"], returns="BIGINT")
def total(n):
    return pc.sum(n)


@udf(kind="aggregate", inputs=["BIGINT"], returns="BIGINT", arrays="pandas", skip_nulls=True)
def greatest_of(n):
    return n.max()


@udf(kind="aggregate", inputs=["BIGINT"], returns="BIGINT", arrays="cupy", all_groups=True)
def values(group, n):
    return np.bincount(group)


@udf(kind="aggregate", inputs=["BIGINT", "STRING"], returns="ARRAY<STRING>")
def in_order(n, s):
    return pc.binary_join_element_wise(n.cast(pa.string()), s, "").to_pylist()
