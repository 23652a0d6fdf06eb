"""Writes pickles of functions into a folder, as a notebook would."""

import pickle
import sys
from pathlib import Path

import cloudpickle
import pyarrow.compute as pc

from flink_gpu import _pickling, udf


def helper(n, amount):
    return pc.add(n, amount)


def adding(amount):
    @udf(inputs=["BIGINT"], returns="BIGINT")
    def add(n):
        return helper(n, amount)

    return add


add_seven = adding(7)


@udf(inputs=["BIGINT"], returns="BIGINT")
def add_seven_twice(n, again=True):
    return add_seven_twice(add_seven(n), False) if again else add_seven(n)


folder = Path(sys.argv[1])
(folder / "seven.pkl").write_bytes(cloudpickle.dumps([add_seven, add_seven_twice]))
(folder / "nine.pkl").write_bytes(pickle.dumps(adding(9)))
_pickling.PYTHON = "3.7"
(folder / "old.pkl").write_bytes(cloudpickle.dumps(add_seven))
