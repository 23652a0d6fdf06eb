"""Runs a Substrait plan with a Python function over the sample of flights.

pyarrow makes the plan. Give an engine as the argument, or it is chosen for you.
"""

import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.substrait

from flink_gpu import run_substrait, udf

FLIGHTS = pa.schema(
    {"origin": pa.string(), "destination": pa.string(), "delay": pa.int64(), "distance": pa.int64()}
)


@udf(inputs=["BIGINT", "BIGINT"], returns="DOUBLE", arrays="cupy")
def speed(miles: Any, delay: Any) -> Any:
    """Miles an hour from gate to gate, for a timetable of 500 in the air and an hour around it."""
    return miles / (miles / 500 + 1 + delay / 60)


def plan() -> Any:
    # To write a call, pyarrow needs to know only the function's name and types.
    types = {"miles": pa.int64(), "delay": pa.int64()}
    about = {"summary": "", "description": ""}
    pc.register_scalar_function(lambda _, miles, delay: None, "speed", about, types, pa.float64())
    columns = {
        "origin": pc.field("origin"),
        "destination": pc.field("destination"),
        "mph": pc.Expression._call("speed", [pc.field("distance"), pc.field("delay")]),
    }
    return pyarrow.substrait.serialize_expressions(
        list(columns.values()), list(columns), FLIGHTS, allow_arrow_extensions=True
    )


if __name__ == "__main__":
    engine: Any = sys.argv[1] if len(sys.argv) > 1 else "auto"
    topics = {"flights": Path(__file__).with_name("flights.jsonl")}
    flights = run_substrait(plan(), topics, functions=[speed], engine=engine).read_all()
    print(f"The slowest of {len(flights):,} flights:")
    for flight in flights.sort_by("mph").slice(0, 5).to_pylist():
        print("{origin} to {destination}: {mph:.1f} mph".format(**flight))
