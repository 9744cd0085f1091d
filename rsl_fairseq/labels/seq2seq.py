"""Translating with a Hugging Face model, such as Marian, NLLB, M2M, mBART or T5."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.parallel import chunks

_MAX_LENGTH = 512  # subwords of a source, which is what such models are trained with
_USUAL_BEAM = 4
# Each step of a search holds several float32 tables of [hypotheses, vocabulary]. This many of their
# cells are allowed for each of `Hardware.batch_tokens`, so a table has 262 MB at 8,000 tokens.
_LOGITS_PER_TOKEN = 2**13


class Seq2Seq:
    """A model by its name or folder. `codes` are its own for the source and the target language.

    Given the `languages` that it should translate, it refuses a code or a tag of another language.
    """

    def __init__(
        self,
        name: str,
        hardware: Hardware,
        prefix: str = "",
        codes: tuple[str, str] | None = None,
        languages: tuple[str, str] | None = None,
    ) -> None:
        with loading(name, "huggingface"):
            from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
            from transformers.utils import logging

            logging.disable_progress_bar()
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            self.model = AutoModelForSeq2SeqLM.from_pretrained(name)
        self._name, self._prefix, self._batch_tokens = name, prefix, hardware.batch_tokens
        source, target = languages or (None, None)
        self._check_marian_tag(target)
        self._target_options = self._set_languages(codes, source, target)
        # The activations of T5 and of its relatives, such as mT5, overflow in float16.
        overflows = hardware.precision == "fp16" and "t5" in self.model.config.model_type
        self.model.to(hardware.device, torch.float32 if overflows else hardware.dtype).eval()
        self.model.generation_config.max_length = None

    def translate(self, lines: Sequence[str], count: int = 1, **search: Any) -> list[list[str]]:
        """Return `count` translations of each line. `search` are options of `generate`.

        One that would lack a part, by a length limit or an unknown character, is an empty string.
        """
        rows = [[""] * count for _ in lines]
        texts = [self._prefix + line for line in lines]
        sources = self.tokenizer(texts, verbose=False)["input_ids"] if texts else []
        usable = (at for at, line in enumerate(lines) if line and len(sources[at]) <= _MAX_LENGTH)
        hypotheses = max(count, search.get("num_beams", 1))
        tokens = self._batch_tokens * 2 // max(hypotheses, _USUAL_BEAM)
        logits = hypotheses * self.model.config.vocab_size
        max_lines = max(self._batch_tokens * _LOGITS_PER_TOKEN // logits, 1)
        for similar in length_batches(sources, usable, tokens):
            for batch in chunks(similar, max_lines):
                limit = min(2 * len(sources[batch[0]]) + 10, _MAX_LENGTH - 1)
                options = search | {"num_return_sequences": count, "max_new_tokens": limit}
                output = self._generate([texts[at] for at in batch], options)
                for at, row in zip(batch, chunks(output, count), strict=True):
                    rows[at] = list(map(self._whole_text, row))
        return rows

    @torch.inference_mode()
    def _generate(self, texts: Sequence[str], options: dict[str, Any]) -> list[list[int]]:
        """A batch that does not fit in the GPU's memory is translated in two halves."""
        inputs = self.tokenizer(texts, padding=True, return_tensors="pt").to(self.model.device)
        try:
            output = self.model.generate(
                **inputs, **options, **self._target_options, forced_eos_token_id=None
            )
            return list(output.tolist())
        except torch.OutOfMemoryError:
            if len(texts) == 1:
                raise UserError(
                    f"{self._name} does not fit in the GPU's memory, even for one sentence. Lower"
                    " its `beam`, or use a smaller model."
                ) from None
        half = len(texts) // 2  # Only here, after the handler, is the failed batch's memory free.
        return self._generate(texts[:half], options) + self._generate(texts[half:], options)

    def _whole_text(self, ids: list[int]) -> str:
        if self.tokenizer.eos_token_id not in ids[1:] or self.tokenizer.unk_token_id in ids:
            return ""
        return tidy(self.tokenizer.decode(ids, skip_special_tokens=True))

    def _check_marian_tag(self, language: str | None) -> None:
        """A Marian model of several target languages is told one by a tag such as `>>deu<<`."""
        if self.model.config.model_type != "marian":
            return
        tags = [x for x in self.tokenizer.get_vocab() if re.fullmatch(">>.+<<", x)]
        given = re.match(">>.*?<<", self._prefix)
        if given and not tags:
            raise UserError(f"{self._name} has one target language, and no tags. Remove `prefix`.")
        if given:
            self._check_code(given[0], tags, language)
        elif len(tags) > 1:
            raise UserError(
                f"{self._name} has several target languages. Give it a `prefix` that starts with"
                f" the tag of one, such as '{(_naming(language, tags) or tags)[0]} '."
            )

    def _set_languages(
        self, codes: tuple[str, str] | None, source: str | None, target: str | None
    ) -> dict[str, int | None]:
        """Tell the tokenizer the source language, and return the options that set the target's."""
        is_multilingual = hasattr(self.tokenizer, "src_lang")
        if codes and not is_multilingual:
            raise UserError(f"{self._name} has no language codes. If it needs a tag, use `prefix`.")
        if is_multilingual and not codes:
            raise UserError(
                f"{self._name} is multilingual. Give it `source_code` and `target_code`, which only"
                " an outside teacher can have."
            )
        if not codes:
            return {}
        # M2M's token for `de` is `__de__`. NLLB's and mBART's tokens are their codes.
        special = {*self.tokenizer.all_special_tokens, *self.tokenizer.get_added_vocab()}
        tokens = getattr(self.tokenizer, "lang_code_to_token", None) or {x: x for x in special}
        self._check_code(codes[0], tokens, source)
        self._check_code(codes[1], tokens, target)
        self.tokenizer.src_lang = codes[0]
        target_id = self.tokenizer.convert_tokens_to_ids(tokens[codes[1]])
        # mBART-25's decoder starts from the code. The others start from EOS, and then write it.
        if type(self.tokenizer).__name__.startswith("MBartTokenizer"):
            return {"decoder_start_token_id": target_id, "forced_bos_token_id": None}
        return {"forced_bos_token_id": target_id}

    def _check_code(self, code: str, known: Collection[str], language: str | None) -> None:
        fitting = _naming(language, known)
        if code not in known:
            start = code.strip("><")[:2].lower()
            similar = fitting or sorted(x for x in known if x.strip("><").startswith(start))
            advice = f" It has {', '.join(similar[:10])}." if similar else ""
            raise UserError(f"{self._name} has no language {code}.{advice}")
        # A code with no two-letter form may be a variety of the language, as `pob` and `arz` are.
        if fitting and code not in fitting and len(primary(code.strip("><"))) == 2:
            raise UserError(
                f"{code} is not {self._name}'s code for {language}. Use {' or '.join(fitting)}."
            )


def _naming(language: str | None, codes: Collection[str]) -> list[str]:
    """Those of a model's codes or tags that stand for `language`."""
    return sorted(x for x in codes if language and primary(x.strip("><")) == primary(language))
