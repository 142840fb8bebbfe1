"""The wire format, for host and board alike. docs/protocol.md specifies it. Runs on MicroPython.

$1 7 contrast 95 *<CRC-32 of everything between the $ and the *>
"""

import binascii

VERSION = 1
SEQUENCES = 65536
MAX_LINE_BYTES = 6000
MAX_NAME_LENGTH = 24
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789-_"


class Message:
    """A line whose checksum was right. `words` is a verb and then its arguments."""

    def __init__(self, version: int, sequence: int, words: list[str]) -> None:
        self.version = version
        self.sequence = sequence
        self.words = words


def checksum(content: bytes) -> str:
    return f"{binascii.crc32(content):08x}"


def encode(sequence: int, words: list[str]) -> bytes:
    body = f"{VERSION} {sequence} {' '.join(words)} ".encode()
    return b"$" + body + b"*" + checksum(body).encode() + b"\n"


def to_word(content: bytes) -> str:
    return binascii.b2a_base64(content)[:-1].decode()


def from_word(word: str, length: int) -> bytes:
    """Decode base64 that must hold `length` bytes, or raise ValueError."""
    content = binascii.a2b_base64(word)
    if len(content) != length:
        raise ValueError("wrong length")
    return content


def to_number(word: str, limit: int) -> int:
    """Read a decimal number below `limit`, or raise ValueError."""
    if not (word.isdigit() and len(word) <= 5 and int(word) < limit):
        raise ValueError("out of range")
    return int(word)


def is_mask_name(name: str) -> bool:
    return 0 < len(name) <= MAX_NAME_LENGTH and all(letter in _NAME_CHARACTERS for letter in name)


class Decoder:
    """Finds the messages in a stream of bytes, however it is split and whatever junk it holds."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, received: bytes) -> list[Message]:
        lines = (self._pending + received).split(b"\n")
        self._pending = _from_last_start(lines.pop())
        parsed = [_parse(_from_last_start(line)) for line in lines]
        return [message for message in parsed if message is not None]


def _from_last_start(line: bytes) -> bytes:
    start = line.rfind(b"$")
    return line[start:] if start >= 0 and len(line) - start <= MAX_LINE_BYTES else b""


def _parse(line: bytes) -> "Message | None":
    line = line.rstrip(b"\r")
    body = line[1:-9]
    if line[-9:] != b"*" + checksum(body).encode():
        return None
    try:
        text = body.decode()
        words = text.split()
        if len(text) != len(body) or len(words) < 3:
            return None
        return Message(to_number(words[0], 256), to_number(words[1], SEQUENCES), words[2:])
    except ValueError:
        return None
