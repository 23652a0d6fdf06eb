"""PyFlink's side of `flink-gpu bench pyflink`. It runs in a folder that has geo.py.

The argument is a job as JSON: its options, its DDL and one statement. The answer is the last row of
a query, or the milliseconds that an INSERT ran.
"""

import json
import sys
from pathlib import Path
from typing import Any

import geo
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.udf import udf


def run(options: dict[str, str], tables: list[str], statement: str) -> Any:
    env = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    for key, value in {**options, "python.executable": sys.executable}.items():
        env.get_config().set(key, value)
    env.add_python_file(str(Path("geo.py").resolve()))
    env.create_temporary_system_function(
        "haversine_pandas", udf(geo.distance, result_type="DOUBLE", func_type="pandas")
    )
    for table in tables:
        env.execute_sql(table)
    result = env.execute_sql(statement)
    if statement.startswith("INSERT"):
        return [result.get_job_client().get_job_execution_result().result().get_net_runtime()]
    return list(list(result.collect())[-1])


if __name__ == "__main__":
    print("answer", json.dumps(run(**json.loads(sys.argv[1]))), flush=True)
