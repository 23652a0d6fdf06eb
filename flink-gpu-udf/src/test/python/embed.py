"""Embeds the listed functions in each plan file. In the nth plan, `shift` adds n."""

import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from flink_gpu import embed_functions, udf


def functions(step):
    @udf(inputs=["BIGINT"], returns="BIGINT", arrays="cupy")
    def shift(n):
        return n + step

    @udf(inputs=["BIGINT"], returns="BIGINT", kind="aggregate")
    def spread(n):
        return pc.max(n).as_py() - pc.min(n).as_py()

    @udf(inputs=["BIGINT"], returns="BIGINT")
    def negate(n):
        return pa.array([0] * len(n))

    return {"shift": shift, "spread": spread, "negate": negate}


for step, name in enumerate(sys.argv[2:], 1):
    own = functions(step)
    # A second call keeps the functions of the first, except those of the same name.
    plan = embed_functions(Path(name), [functions(0)[each] for each in sys.argv[1].split(",")])
    Path(name).write_bytes(embed_functions(plan, own["shift"]))
