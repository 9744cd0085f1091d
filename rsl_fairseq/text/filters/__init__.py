"""The filters that find junk in training text, with what they learn from that text itself."""

# The filters and repairs, by their keys under `cleaning`.
FILTERS = (
    "copies",
    "wrong_language",
    "misaligned",
    "numbers",
    "markup",
    "mojibake",
    "split_sentences",
)
