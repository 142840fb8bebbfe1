import tracemalloc

from hypothesis import given
from hypothesis import strategies as st

from firmware_protocol import codec

WORDS = st.lists(st.text("abz019+/=-_", min_size=1, max_size=30), min_size=1, max_size=5)
SEQUENCES = st.integers(0, codec.SEQUENCES - 1)


def decoded(*pieces):
    decoder = codec.Decoder()
    return [(message.sequence, message.words) for piece in pieces for message in decoder.feed(piece)]


@given(st.lists(st.tuples(st.binary(), SEQUENCES, WORDS), max_size=4), st.integers(1, 50))
def test_messages_survive_any_junk_between_them_and_any_split(sent, size):
    stream = b"".join(junk + codec.encode(sequence, words) for junk, sequence, words in sent)
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert decoded(*pieces) == [(sequence, words) for _, sequence, words in sent]


def test_every_flipped_bit_and_dropped_byte_is_caught():
    line = codec.encode(7, ["contrast", "95"])
    for index in range(len(line)):
        assert decoded(line[:index] + line[index + 1 :]) == []
        for bit in range(8):
            assert decoded(line[:index] + bytes([line[index] ^ 1 << bit]) + line[index + 1 :]) == []


def test_a_carriage_return_may_end_a_line():
    assert decoded(codec.encode(7, ["status"]).replace(b"\n", b"\r\n")) == [(7, ["status"])]


def test_an_endless_line_is_not_kept():
    decoder = codec.Decoder()
    decoder.feed(b"$")
    tracemalloc.start()
    for _ in range(1000):
        decoder.feed(b"A" * 256)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * codec.MAX_LINE_BYTES
