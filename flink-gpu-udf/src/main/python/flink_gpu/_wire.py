"""A minimal reader and writer of Protobuf's binary encoding, to replace a field in any message.

It avoids the protobuf package, since producers bring their own releases of that and of Substrait's
classes, or none at all.
"""

from collections.abc import Iterator
from typing import NamedTuple

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Field(NamedTuple):
    """One encoded field.

    `whole` is all its bytes, with the tag. `value` is empty unless it is text, bytes or a message.
    """

    number: int
    value: bytes
    whole: bytes


def fields(message: bytes) -> Iterator[Field]:
    at = 0
    while at < len(message):
        start = at
        tag, at = _read_varint(message, at)
        number, kind, size = tag >> 3, tag & 7, 0
        if kind == _BYTES:
            size, at = _read_varint(message, at)
            at += size
        elif kind == _VARINT:
            _, at = _read_varint(message, at)
        elif kind in _FIXED_SIZES:
            at += _FIXED_SIZES[kind]
        else:
            raise ValueError(f"a field has the unknown wire type {kind}")
        if at > len(message):
            raise ValueError("it ends within a field")
        yield Field(number, message[at - size : at], message[start:at])


def values(message: bytes, number: int) -> list[bytes]:
    return [each.value for each in fields(message) if each.number == number]


def without(message: bytes, number: int) -> bytes:
    return b"".join(each.whole for each in fields(message) if each.number != number)


def field(number: int, value: bytes) -> bytes:
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(message[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    raise ValueError("it ends within a number")


def _varint(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + _varint(rest) if rest else bytes([number])
