"""Reads and writes tables as Arrow IPC messages, and converts results to their declared types."""

import itertools
import sys
from collections.abc import Collection, Mapping
from typing import Any

import pyarrow as pa

from flink_gpu._column import BadResultError

_FAMILIES = [
    (pa.types.is_boolean,),
    (pa.types.is_integer,),
    (pa.types.is_floating,),
    (pa.types.is_decimal,),
    (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view),
    (
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_fixed_size_binary,
        pa.types.is_binary_view,
    ),
    (pa.types.is_date,),
    (pa.types.is_time,),
]


def read(memory: Any, layout: dict[str, Any], schema: Any) -> Any:
    """Returns a copy of the record batch in a slot.

    It is copied because the result overwrites the slot, and a function may keep an argument.
    """
    length = layout["length"]
    copy = pa.allocate_buffer(length)
    memoryview(copy).cast("B")[:] = memoryview(memory)[:length]
    return pa.ipc.read_record_batch(copy, schema)


class Output:
    """A result that has been serialized as an Arrow IPC message, ready to be written to a slot."""

    def __init__(self, columns: list[Any], schema: Any) -> None:
        self._message = pa.RecordBatch.from_arrays(columns, schema=schema).serialize()
        self.size: int = self._message.size

    def detach(self) -> None:
        """Does nothing, since the serialized message shares no memory with the function."""

    def write(self, memory: Any) -> dict[str, Any]:
        memory[: self.size] = self._message
        return {"length": self.size}


def fields_of(value: Any, names: list[str], place: str) -> list[Any]:
    """Returns the columns of a table or a ROW: by position from a plain tuple, else by name.

    `place` says where in the result the value is, for error messages.
    """
    if isinstance(value, tuple) and set(names) <= set(getattr(value, "_fields", ())):
        return [getattr(value, name) for name in names]
    if isinstance(value, tuple):
        if len(value) != len(names):
            raise BadResultError(f"returned {len(value)} columns{place}, but declares {names}.")
        return list(value)
    if not isinstance(value, Mapping | pa.Table | pa.RecordBatch) and not _is(value, "DataFrame"):
        raise BadResultError(f"returned a {type(value).__name__}{place}, and not columns {names}.")
    given = value.column_names if isinstance(value, pa.Table | pa.RecordBatch) else list(value)
    if not given and not isinstance(value, Mapping) and not len(value):
        return [[] for _ in names]  # A frame of no rows is often made without columns.
    if not set(names) <= set(given):
        raise BadResultError(f"returned the columns {given}{place}, but declares {names}.")
    return [value[name] for name in names]


def check_lengths(lengths: list[int], names: list[str]) -> None:
    if len(set(lengths)) > 1:
        counts = dict(zip(names, lengths, strict=True))
        raise BadResultError(f"returned columns of different lengths: {counts}.")


def columns_of(value: Any, fields: Any, from_pandas: bool, place: str = "") -> list[Any]:
    """Converts the columns of a table or a ROW to Arrow arrays of these fields' types."""
    names = [field.name for field in fields]
    columns = [
        array_of(column, field.type, from_pandas, f" for `{field.name}`{place}")
        for column, field in zip(fields_of(value, names, place), fields, strict=True)
    ]
    check_lengths([len(column) for column in columns], names)
    return columns


def array_of(value: Any, wanted: Any, from_pandas: bool, place: str = "") -> Any:
    """Converts a column to an Arrow array of this type. No cast changes the kind of a value.

    Args:
        from_pandas: Whether the NaN of a plain float is NULL, as it always is in a series.
    """
    is_table = isinstance(value, tuple | Mapping | pa.Table | pa.RecordBatch)
    if pa.types.is_struct(wanted) and (is_table or _is(value, "DataFrame")):
        columns = columns_of(value, wanted, from_pandas, place)
        return pa.StructArray.from_arrays(columns, fields=list(wanted))
    from_pandas = from_pandas or _is(value, "Series")
    try:
        array = _as_arrow(value, wanted, from_pandas, place)
        if array.null_count == len(array):
            # Libraries guess the type of a column that has only NULLs, so ignore that type.
            return pa.nulls(len(array), wanted)
        if not _fits(array.type, wanted) and not (from_pandas and _were_integers(array, wanted)):
            raise BadResultError(f"returned {array.type}{place}, but declares {wanted}.")
        if array.type != wanted:
            array = array.cast(wanted)
        array.validate(full=True)
    except (pa.ArrowException, OverflowError) as error:
        raise BadResultError(f"returned values{place} that are no {wanted}: {error}") from None
    return array


def _as_arrow(value: Any, wanted: Any, from_pandas: bool, place: str) -> Any:
    if isinstance(value, pa.Array):
        return value
    if isinstance(value, pa.ChunkedArray):
        return value.combine_chunks()
    if _is(value, "Series") or _is(value, "Index"):
        value = value.to_numpy() if value.dtype == object else value
    elif hasattr(value, "__array__") and not hasattr(value, "__arrow_array__"):
        value = sys.modules["numpy"].asanyarray(value) if "numpy" in sys.modules else value
    if getattr(value, "ndim", 1) == 2:
        elements = pa.array(value.ravel(), from_pandas=from_pandas)
        return pa.FixedSizeListArray.from_arrays(elements, value.shape[1])
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    if not is_sequence:
        raise BadResultError(f"returned a {type(value).__name__}{place}, and not a column.")
    if getattr(value, "dtype", object) == "O" or not hasattr(value, "dtype"):
        element = wanted
        while pa.types.is_list(element):
            element = element.value_type
        if pa.types.is_nested(element):
            return _of_objects(list(value), wanted, from_pandas, place)
        if pa.types.is_timestamp(element) and element.unit == "ns":
            # Left to infer the unit, pyarrow drops nanoseconds.
            inferred = pa.array(value, from_pandas=from_pandas)
            fits = _fits(inferred.type, wanted)
            return pa.array(value, wanted, from_pandas=from_pandas) if fits else inferred
    return _as_arrow(pa.array(value, from_pandas=from_pandas), wanted, False, place)


def _of_objects(values: list[Any], wanted: Any, from_pandas: bool, place: str) -> Any:
    """Converts a list of Python objects to an array of a nested type, level by level.

    pyarrow cannot infer whether a dict is a MAP or a ROW, and when it is given the type, it
    silently truncates 1.5 to 1.
    """
    nulls = [
        not isinstance(value, Collection) or isinstance(value, str | bytes) for value in values
    ]
    strays = [value for value, null in zip(values, nulls, strict=True) if null]
    if pa.array(strays, from_pandas=True).null_count < len(strays):
        raise BadResultError(f"returned plain values{place}, but declares {wanted}.")
    mask = pa.array(nulls, pa.bool_())
    if pa.types.is_struct(wanted):
        names = [field.name for field in wanted]
        rows = [
            [None] * len(names) if null else fields_of(value, names, place)
            for value, null in zip(values, nulls, strict=True)
        ]
        fields = tuple([row[index] for row in rows] for index in range(len(names)))
        columns = columns_of(fields, wanted, from_pandas, place)
        return pa.StructArray.from_arrays(columns, fields=list(wanted), mask=mask)
    lists = [
        [] if null else list(value.items() if isinstance(value, Mapping) else value)
        for value, null in zip(values, nulls, strict=True)
    ]
    ends = itertools.accumulate(map(len, lists), initial=0)
    offsets = pa.array(
        [None if null else end for end, null in zip(ends, [*nulls, False], strict=True)], pa.int32()
    )
    flat = list(itertools.chain.from_iterable(lists))
    if pa.types.is_list(wanted):
        return pa.ListArray.from_arrays(
            offsets, array_of(flat, wanted.value_type, from_pandas, place)
        )
    entries = _of_objects(flat, wanted.field(0).type, from_pandas, place)
    return pa.MapArray.from_arrays(offsets, entries.field(0), entries.field(1))


def _is(value: Any, pandas_class: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, getattr(pandas, pandas_class))


def _were_integers(array: Any, wanted: Any) -> bool:
    """Returns whether a float array is an integer column that pandas converted because of a NULL.

    That is accepted as long as the floats are small enough to be exact.
    """
    if not (array.null_count and pa.types.is_float64(array.type) and pa.types.is_integer(wanted)):
        return False
    import pyarrow.compute as pc

    return bool(pc.max(pc.abs(array)).as_py() < 2**53)


def _fits(given: Any, wanted: Any) -> bool:
    """Returns whether a result of the given type may be cast to the declared one."""
    types = pa.types
    if types.is_null(given):
        return True
    if types.is_dictionary(given):
        return _fits(given.value_type, wanted)
    if types.is_timestamp(wanted):
        return bool(types.is_timestamp(given) and (given.tz is None) == (wanted.tz is None))
    if types.is_map(wanted):
        return (
            types.is_map(given)
            and _fits(given.key_type, wanted.key_type)
            and _fits(given.item_type, wanted.item_type)
        )
    if types.is_list(wanted):
        lists = types.is_list, types.is_large_list, types.is_fixed_size_list
        return any(test(given) for test in lists) and _fits(given.value_type, wanted.value_type)
    if types.is_struct(wanted):
        return (
            types.is_struct(given)
            and [field.name for field in given] == [field.name for field in wanted]
            and all(_fits(one.type, other.type) for one, other in zip(given, wanted, strict=True))
        )
    return bool(types.is_integer(given) and types.is_floating(wanted)) or any(
        any(test(given) for test in family) and any(test(wanted) for test in family)
        for family in _FAMILIES
    )
