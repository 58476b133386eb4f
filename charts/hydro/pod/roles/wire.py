"""The part of the protobuf encoding that Hydro's messages use.

Hydro generates its protobuf modules at start-up, in some images only, so the helpers cannot import them.
"""
from typing import Dict, List, Tuple, Union

Value = Union[int, str, bytes]
VARINT, FIXED_64, DELIMITED, FIXED_32 = 0, 1, 2, 5


class Malformed(ValueError):
    """Bytes that are not a protobuf message."""


def encode(*fields: Tuple[int, Value]) -> bytes:
    """A message made of (field number, value) pairs."""
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3 | VARINT), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | DELIMITED), _varint(len(data)), data]
    return b''.join(parts)


class Message:
    """A decoded message. An absent field reads as zero or empty, as in protobuf 3."""

    def __init__(self, data: bytes) -> None:
        self._numbers: Dict[int, int] = {}
        self._blobs: Dict[int, List[bytes]] = {}
        at = 0
        while at < len(data):
            tag, at = _read_varint(data, at)
            number, kind = tag >> 3, tag & 7
            if kind == VARINT:
                self._numbers[number], at = _read_varint(data, at)
            elif kind == DELIMITED:
                length, at = _read_varint(data, at)
                self._blobs.setdefault(number, []).append(data[at:at + length])
                at += length
            elif kind in (FIXED_64, FIXED_32):
                at += 8 if kind == FIXED_64 else 4
            else:
                raise Malformed(f'field {number} has the unknown wire type {kind}')
        if at > len(data):
            raise Malformed('the message ends inside a field')

    def number(self, field: int) -> int:
        return self._numbers.get(field, 0)

    def blob(self, field: int) -> bytes:
        return self._blobs.get(field, [b''])[-1]

    def text(self, field: int) -> str:
        return self.blob(field).decode(errors='replace')

    def texts(self, field: int) -> List[str]:
        return [blob.decode(errors='replace') for blob in self._blobs.get(field, [])]

    def messages(self, field: int) -> List['Message']:
        return [Message(blob) for blob in self._blobs.get(field, [])]


def _varint(value: int) -> bytes:
    data = bytearray()
    while value > 0x7f:
        data.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(data) + bytes([value])


def _read_varint(data: bytes, start: int) -> Tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start:start + 10]):
        value |= (byte & 0x7f) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise Malformed('the message ends inside a number')
