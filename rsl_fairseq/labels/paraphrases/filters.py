"""Which paraphrases to keep: new ones, of about the same length and meaning."""

from collections.abc import Sequence

from rsl_fairseq.labels.paraphrases.settings import Filters
from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.text.language.tokenizers import Tokenizer

OUTCOMES = ("kept", "empty", "duplicate", "length_ratio", "similarity")


class ParaphraseFilter:
    """Judges paraphrases by their form and, with a sentence encoder, by their meaning."""

    def __init__(self, settings: Filters, words: Tokenizer, device: str) -> None:
        self.settings, self.words, self.encoder = settings, words, None
        if settings.similarity:
            with loading(settings.encoder):
                from sentence_transformers import SentenceTransformer

                self.encoder = SentenceTransformer(settings.encoder, device=device)

    def __call__(self, sources: Sequence[str], rows: Sequence[Sequence[str]]) -> list[list[str]]:
        """Return for each paraphrase `kept`, or the name of the first filter that removes it."""
        outcomes = [
            [self._by_form(source, text, row[:at]) for at, text in enumerate(row)]
            for source, row in zip(sources, rows, strict=True)
        ]
        left = [(i, j) for i, row in enumerate(outcomes) for j, x in enumerate(row) if x == "kept"]
        if self.encoder is not None and left:
            pairs = [(sources[i], rows[i][j]) for i, j in left]
            texts = list(dict.fromkeys(text for pair in pairs for text in pair))
            found = self.encoder.encode(
                texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False
            )
            vectors = dict(zip(texts, found, strict=True))
            for (i, j), (source, text) in zip(left, pairs, strict=True):
                if vectors[source] @ vectors[text] < self.settings.similarity:
                    outcomes[i][j] = "similarity"
        return outcomes

    def _by_form(self, source: str, text: str, earlier: Sequence[str]) -> str:
        before, after = (len(self.words.split(each).split()) for each in (source, text))
        if not after:
            return "empty"
        if text == source or text in earlier:
            return "duplicate"
        minimum, maximum = self.settings.length_ratio
        within = minimum <= before / after <= maximum  # the paper's Eq. 2
        return "kept" if within else "length_ratio"
