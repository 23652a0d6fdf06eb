"""Converts Arrow arrays to series whose dtypes depend on the declaration, never on the values."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


class _Integers(pd.arrays.IntegerArray):
    def map(self, mapper: Any, na_action: Any = None) -> Any:
        """Passes integers to the mapper. pandas would pass floats in a batch that has a NULL."""
        return pd.Series(self.astype(object), dtype=object).map(mapper, na_action=na_action).array


_MASKED = [
    (pa.types.is_floating, pd.arrays.FloatingArray),
    (pa.types.is_integer, _Integers),
    (pa.types.is_boolean, pd.arrays.BooleanArray),
]


def series_of(array: Any, name: str, nullable: bool) -> Any:
    """Converts an Arrow array to a series.

    pyarrow's own conversion would turn an integer column with a NULL into floats, and NULL into
    NaN.
    """
    for test, masked in _MASKED:
        if test(array.type):
            values, nulls = _values_and_nulls(array)
            return pd.Series(masked(values, nulls) if nullable else values, name=name, copy=False)
    if pa.types.is_timestamp(array.type):
        return array.to_pandas().copy().rename(name)
    is_text = pa.types.is_string(array.type)
    dtype = pd.StringDtype("pyarrow") if is_text else pd.ArrowDtype(array.type)
    return pd.Series(dtype.__from_arrow__(array), name=name, copy=False)


def _values_and_nulls(array: Any) -> tuple[Any, Any]:
    """Returns the values, with 0 for each NULL, and the NULL mask. `fill_null` is slower."""
    validity, data = array.buffers()
    all_valid = pa.Array.from_buffers(array.type, len(array), [None, data], 0, array.offset)
    values = all_valid.to_numpy(zero_copy_only=False, writable=True)
    if not array.null_count:
        return values, np.zeros(len(array), bool)
    bits = np.unpackbits(~np.frombuffer(validity, np.uint8), bitorder="little")
    nulls = bits[array.offset : array.offset + len(array)].view(bool)
    values[np.flatnonzero(nulls)] = 0
    return values, nulls


def frame_of(columns: list[Any]) -> Any:
    return pd.DataFrame({column.name: column for column in columns}, copy=False)


def in_row_order(value: Any) -> Any:
    """Sorts a result by its index if that is a permutation of the rows, as after a groupby."""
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
    """Returns the rows from `start` up to `end` as a series whose index starts at 0."""
    return pd.Series(series.array[start:end], name=series.name, copy=False)
