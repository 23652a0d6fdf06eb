"""Python functions over whole columns, for Flink jobs that run on flink-gpu."""

from flink_gpu._column import Column
from flink_gpu._function import Function, udf

__all__ = ["Column", "Function", "udf"]
