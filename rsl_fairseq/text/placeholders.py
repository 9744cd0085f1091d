"""Reserved symbols: placeholders for protected text, and the tags of other language pairs.

They are in the dictionaries but not in the subword model, so no raw text is ever encoded as one.
The placeholders' names follow XLIFF's inline elements.
"""

# Each takes the place of a whole word, such as a number or a URL.
STANDALONE = tuple(f"<rsl:x{number}>" for number in range(4))
# Each pair encloses whole words that are translated, as `<b>` and `</b>` do.
PAIRED = tuple((f"<rsl:g{number}>", f"</rsl:g{number}>") for number in range(4))
PLACEHOLDERS = (*STANDALONE, *(symbol for pair in PAIRED for symbol in pair))


def pair_tag(source: str, target: str) -> str:
    """Return the symbol that starts a source of another pair than the model's own."""
    return f"<rsl:{source}:{target}>"


def is_reserved(symbol: str) -> bool:
    """Return whether a dictionary's symbol is a placeholder or a tag, and so spells no text."""
    return symbol.startswith(("<rsl:", "</rsl:")) and symbol.endswith(">")
