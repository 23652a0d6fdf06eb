"""Arrow's arrays as series, with types that depend on the declaration and never on the values."""

from typing import Any

import pandas as pd
import pyarrow as pa

_MASKED = [
    (pa.types.is_floating, pd.arrays.FloatingArray),
    (pa.types.is_integer, pd.arrays.IntegerArray),
    (pa.types.is_boolean, pd.arrays.BooleanArray),
]


def series_of(array: Any, name: str, nullable: bool) -> Any:
    """pyarrow's own conversion would turn integers beside a NULL into floats, and NULL into NaN."""
    for test, masked in _MASKED:
        if test(array.type):
            filled = array.fill_null(pa.scalar(0).cast(array.type)) if array.null_count else array
            values = filled.to_numpy(zero_copy_only=False, writable=True)
            if nullable:
                values = masked(values, array.is_null().to_numpy(zero_copy_only=False))
            return pd.Series(values, name=name, copy=False)
    if pa.types.is_timestamp(array.type):
        return array.to_pandas().copy().rename(name)
    is_text = pa.types.is_string(array.type)
    dtype = pd.StringDtype("pyarrow") if is_text else pd.ArrowDtype(array.type)
    return pd.Series(dtype.__from_arrow__(array), name=name, copy=False)


def frame_of(columns: list[Any]) -> Any:
    return pd.DataFrame({column.name: column for column in columns}, copy=False)


def group_of(series: Any, start: int, end: int) -> Any:
    """Some of the rows, with an index from 0."""
    return pd.Series(series.array[start:end], name=series.name, copy=False)
