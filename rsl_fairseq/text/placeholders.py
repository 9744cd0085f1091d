"""Reserved symbols that stand for protected text, so that a model can learn where that text goes.

They are in the dictionaries but not in the subword model, so no raw text is ever encoded as one.
The names follow XLIFF's inline elements.
"""

# Each takes the place of a whole word, such as a number or a URL.
STANDALONE = tuple(f"<rsl:x{number}>" for number in range(4))
# Each pair encloses whole words that are translated, as `<b>` and `</b>` do.
PAIRED = tuple((f"<rsl:g{number}>", f"</rsl:g{number}>") for number in range(4))
PLACEHOLDERS = (*STANDALONE, *(symbol for pair in PAIRED for symbol in pair))
