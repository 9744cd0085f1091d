"""Translating with a Hugging Face model, such as Marian, NLLB, M2M or T5."""

from collections.abc import Sequence
from typing import Any

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.parallel import chunks

_LONGEST = 512  # subwords of a source, which is what such models are trained with


class Seq2Seq:
    """A model by its name or folder. `codes` are its own for the source and the target language."""

    def __init__(
        self, name: str, hardware: Hardware, prefix: str = "", codes: tuple[str, str] | None = None
    ) -> None:
        # T5's activations overflow in float16.
        dtype = torch.float32 if hardware.precision == "fp16" else hardware.dtype
        with loading(name, "huggingface"):
            from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
            from transformers.utils import logging

            logging.disable_progress_bar()
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            self.model = AutoModelForSeq2SeqLM.from_pretrained(name)
        self.model.to(hardware.device, dtype).eval().generation_config.max_length = None
        self._prefix, self._batch_tokens, self._forced = prefix, hardware.batch_tokens, {}
        if codes:
            if not self.is_multilingual:
                raise UserError(f"{name} has no language codes. If it needs a tag, use `prefix`.")
            self._forced = {"forced_bos_token_id": [self._language(name, x) for x in codes][1]}
            self.tokenizer.src_lang = codes[0]

    @property
    def is_multilingual(self) -> bool:
        """Whether it must be told both languages, by their codes."""
        return hasattr(self.tokenizer, "src_lang")

    def translate(self, lines: Sequence[str], count: int = 1, **search: Any) -> list[list[str]]:
        """Return `count` translations of each line. `search` are options of `generate`.

        One that would lack a part, by a length limit or an unknown character, is an empty string.
        """
        rows = [[""] * count for _ in lines]
        texts = [self._prefix + line for line in lines]
        sources = self.tokenizer(texts, verbose=False)["input_ids"] if texts else []
        usable = (at for at, line in enumerate(lines) if line and len(sources[at]) <= _LONGEST)
        for batch in length_batches(sources, usable, self._batch_tokens // 2):
            inputs = self.tokenizer([texts[at] for at in batch], padding=True, return_tensors="pt")
            with torch.inference_mode():
                output = self.model.generate(
                    **inputs.to(self.model.device),
                    **search | self._forced,
                    num_return_sequences=count,
                    forced_eos_token_id=None,
                    max_new_tokens=min(2 * len(sources[batch[0]]) + 10, _LONGEST - 1),
                )
            for at, row in zip(batch, chunks(output.tolist(), count), strict=True):
                rows[at] = list(map(self._whole_text, row))
        return rows

    def _whole_text(self, ids: list[int]) -> str:
        if self.tokenizer.eos_token_id not in ids[1:] or self.tokenizer.unk_token_id in ids:
            return ""
        return tidy(self.tokenizer.decode(ids, skip_special_tokens=True))

    def _language(self, name: str, code: str) -> int:
        """M2M's token for `de` is `__de__`. NLLB's and mBART's are their codes."""
        special = {*self.tokenizer.all_special_tokens, *self.tokenizer.get_added_vocab()}
        tokens = getattr(self.tokenizer, "lang_code_to_token", None) or {x: x for x in special}
        if code not in tokens:
            like = sorted(x for x in tokens if x[:2] == code[:2].lower())[:10]
            raise UserError(
                f"{name} has no language {code}." + f" It has {', '.join(like)}." * bool(like)
            )
        return int(self.tokenizer.convert_tokens_to_ids(tokens[code]))
