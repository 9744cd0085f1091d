"""Replacing words by those that a masked language model proposes."""

from collections.abc import Sequence
from random import Random

import torch

from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.text.language.tokenizers import Tokenizer
from rsl_fairseq.text.parallel import chunks

_CANDIDATES = 10
_LINES_AT_ONCE = 64


class MaskedLM:
    """Masks a share of the words, at least one, and puts the likeliest other word in each place."""

    def __init__(self, name: str, words: Tokenizer, rate: float, device: str) -> None:
        with loading(name):
            from transformers import AutoModelForMaskedLM, AutoTokenizer

            self.tokenizer = AutoTokenizer.from_pretrained(name)
            self.model = AutoModelForMaskedLM.from_pretrained(name).to(device).eval()
        self.words, self.rate = words, rate
        self.longest = min(self.tokenizer.model_max_length, 512)
        # The output layer is a third of the work, and is needed at the masks alone.
        self._masks = torch.empty(0)
        self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, inputs: (inputs[0][self._masks],)
        )

    def __call__(self, lines: Sequence[str], draws: Random) -> list[str]:
        sentences = [self.words.split(line).split() for line in lines]
        places = [self._places(words, draws) for words in sentences]
        chosen = [line for line in range(len(lines)) if places[line]]
        for batch in chunks(sorted(chosen, key=lambda line: len(lines[line])), _LINES_AT_ONCE):
            self._fill([sentences[line] for line in batch], [places[line] for line in batch])
        return [self.words.join(" ".join(words)) for words in sentences]

    def _places(self, words: list[str], draws: Random) -> list[int]:
        if any(self.tokenizer.mask_token in word for word in words):
            return []  # The text's own would be taken for one of ours.
        usable = [at for at, word in enumerate(words) if _core(word)]
        chosen = [at for at in usable if draws.random() < self.rate]
        return draws.sample(usable, 1) if usable and not chosen else chosen

    @torch.inference_mode()
    def _fill(self, sentences: list[list[str]], places: list[list[int]]) -> None:
        texts = [
            " ".join(
                word.replace(_core(word), self.tokenizer.mask_token, 1) if at in masked else word
                for at, word in enumerate(words)
            )
            for words, masked in zip(sentences, places, strict=True)
        ]
        inputs = self.tokenizer(
            list(map(self.words.join, texts)),
            padding=True,
            truncation=True,
            max_length=self.longest,
            return_tensors="pt",
        ).to(self.model.device)
        self._masks = inputs["input_ids"] == self.tokenizer.mask_token_id
        best = iter(self.model(**inputs).logits.topk(_CANDIDATES).indices.tolist())
        for words, masked, count in zip(sentences, places, self._masks.sum(1), strict=True):
            for at in masked[:count]:  # Those beyond the model's length stay as they are.
                old = _core(words[at])
                proposed = (str(self.tokenizer.decode([token])).strip() for token in next(best))
                others = (new for new in proposed if new.isalpha() and new.lower() != old.lower())
                words[at] = words[at].replace(old, next(others, old), 1)


def _core(word: str) -> str:
    """The word without the punctuation around it, if what is left is letters."""
    core = word.strip(".,;:!?\"'()[]«»„“”")
    return core if core.isalpha() else ""
