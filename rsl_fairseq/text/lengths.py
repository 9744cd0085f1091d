"""The minimum length of a translation, for every search. An ONNX export carries this file."""


def minimum_length(source_length: int, ratio: float, min_len: int, max_len: int) -> int:
    """Return the number of subwords that a translation must have before it may end.

    That is `ratio` times the source's subwords, kept between `min_len` and `max_len`.
    `source_length` counts the source's EOS. The result, `min_len` and `max_len` count no EOS.
    """
    return max(min_len, min(int(ratio * (source_length - 1)), max_len))
