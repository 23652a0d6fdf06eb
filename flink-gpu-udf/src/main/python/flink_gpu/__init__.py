"""Python functions over whole columns, for Flink jobs that run on flink-gpu."""

from flink_gpu._column import Column
from flink_gpu._embedding import embed_functions
from flink_gpu._function import Function, udf
from flink_gpu._substrait import PlanError, run_substrait

__all__ = ["Column", "Function", "PlanError", "embed_functions", "run_substrait", "udf"]
