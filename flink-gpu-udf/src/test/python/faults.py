"""Functions that fail."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from flink_gpu import udf

fault = udf(inputs=["BIGINT"], returns="BIGINT")


def helper():
    raise ValueError("no thanks")


@fault
def raises(n):
    helper()


@fault
def wrong_type(n):
    return n.cast("string")


@fault
def too_short(n):
    return n[1:]


@fault
def exits(n):
    sys.exit(3)


@fault
def vanishes(n):
    os._exit(4)


@fault
def crashes(n):
    ctypes.string_at(0)


@fault
def hangs(n):
    time.sleep(600)


@fault
def lacks(n):
    import no_such_module

    return no_such_module.f(n)


@fault
class NoModel:
    def __init__(self):
        Path("no/such/model").read_bytes()

    def __call__(self, n):
        return n


@udf(inputs=["BIGINT", "STRING"], returns="BIGINT")
def fails_twice(n, folder):
    """Raises once and is killed once. It is slow, so that each checkpoint finds pending batches."""
    time.sleep(0.02)
    for row, name in ((1000, "raised"), (2000, "killed")):
        mark = Path(folder[0].as_py(), name)
        if row in n.to_pylist() and not mark.exists():
            mark.touch()
            if name == "killed":
                os.kill(os.getpid(), signal.SIGKILL)
            helper()
    return n
