"""Arrow's arrays as series, with types that depend on the declaration and never on the values."""

from typing import Any

import pandas as pd
import pyarrow as pa


class _Integers(pd.arrays.IntegerArray):
    def map(self, mapper: Any, na_action: Any = None) -> Any:
        """pandas would give the mapper floats, in a batch that has a NULL."""
        return pd.Series(self.astype(object), dtype=object).map(mapper, na_action=na_action).array


_MASKED = [
    (pa.types.is_floating, pd.arrays.FloatingArray),
    (pa.types.is_integer, _Integers),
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


def in_row_order(value: Any) -> Any:
    """A result whose index shuffles that of the arguments, as after a groupby, goes by that."""
    if isinstance(value, dict):
        return {name: in_row_order(each) for name, each in value.items()}
    if type(value) is tuple:
        return tuple(map(in_row_order, value))
    if not isinstance(value, pd.Series | pd.DataFrame) or value.index.is_monotonic_increasing:
        return value
    if value.index.dtype.kind not in "iu":
        return value
    ordered = value.sort_index()
    return ordered if ordered.index.equals(pd.RangeIndex(len(value))) else value


def group_of(series: Any, start: int, end: int) -> Any:
    """Some of the rows, with an index from 0."""
    return pd.Series(series.array[start:end], name=series.name, copy=False)
