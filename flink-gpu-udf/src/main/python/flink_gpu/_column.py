"""The class in which a CuPy function receives and returns NULLs, text and nested values."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class Column:
    """A column on the device.

    Attributes:
        values: An array with a value for each row. For STRING and BYTES it has the bytes of all
            rows. For an ARRAY or a MAP it is a Column of all elements or entries, and for a ROW a
            dict of a Column for each field.
        valid: A bool array that is False where a row is NULL, or None if no row is. The value of a
            NULL is undefined.
        offsets: For STRING, BYTES, ARRAY and MAP, where each row begins in the values and then
            where the last one ends. A NULL is empty.
    """

    values: Any
    valid: Any = None
    offsets: Any = None


class BadResultError(Exception):
    """Raised for a result that does not match the function's declaration.

    The message continues a sentence that begins with the function's name.
    """
