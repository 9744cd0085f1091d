"""Translating with a Hugging Face model, such as Marian, NLLB, M2M, mBART or T5."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from rsl_fairseq.errors import UserError
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.labels.added_symbols import AddedSymbols
from rsl_fairseq.labels.pretrained import loading
from rsl_fairseq.text.batches import length_batches
from rsl_fairseq.text.language.codes import primary
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.parallel import chunks

MAX_LENGTH = 512  # subwords of a source, which is what such models are trained with
_USUAL_BEAM = 4
# Each step of a search holds several float32 tables of [hypotheses, vocabulary]. This many of their
# cells are allowed for each of `Hardware.batch_tokens`, so a table has 262 MB at 8,000 tokens.
_LOGITS_PER_TOKEN = 2**13


class Seq2Seq:
    """A model by its name or folder. `codes` are its own for the source and the target language.

    Given the `languages` that it should translate, it refuses a code or a tag of another language.
    One that is `to_be_tuned` gets a new code for a language that it lacks.
    """

    def __init__(
        self,
        name: str,
        hardware: Hardware,
        prefix: str = "",
        codes: tuple[str, str] | None = None,
        languages: tuple[str, str] | None = None,
        to_be_tuned: bool = False,
    ) -> None:
        with loading(name, "huggingface"):
            from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
            from transformers.utils import logging

            logging.disable_progress_bar()
            self.tokenizer = AutoTokenizer.from_pretrained(name)
            self.model = AutoModelForSeq2SeqLM.from_pretrained(name)
        self._name, self._prefix, self._batch_tokens = name, prefix, hardware.batch_tokens
        self._added = AddedSymbols(name, self.model, self.tokenizer)
        source, target = languages or (None, None)
        self._check_marian_tag(target)
        self._target_options = self._set_languages(codes, (source, target), to_be_tuned)
        # The activations of T5 and of its relatives, such as mT5, overflow in float16.
        overflows = hardware.precision == "fp16" and "t5" in self.model.config.model_type
        self.model.to(hardware.device, torch.float32 if overflows else hardware.dtype).eval()
        self.model.generation_config.max_length = None

    def translate(self, lines: Sequence[str], count: int = 1, **search: Any) -> list[list[str]]:
        """Return `count` translations of each line. `search` are options of `generate`.

        One that would lack a part, by a length limit or an unknown character, is an empty string.
        """
        rows = [[""] * count for _ in lines]
        sources = self.encode(lines) if lines else []
        usable = (at for at, line in enumerate(lines) if line and len(sources[at]) <= MAX_LENGTH)
        hypotheses = max(count, search.get("num_beams", 1))
        tokens = self._batch_tokens * 2 // max(hypotheses, _USUAL_BEAM)
        logits = hypotheses * self.model.config.vocab_size
        max_lines = max(self._batch_tokens * _LOGITS_PER_TOKEN // logits, 1)
        for similar in length_batches(sources, usable, tokens):
            for batch in chunks(similar, max_lines):
                limit = min(2 * len(sources[batch[0]]) + 10, MAX_LENGTH - 1)
                options = search | {"num_return_sequences": count, "max_new_tokens": limit}
                output = self._generate([sources[at] for at in batch], options)
                for at, row in zip(batch, chunks(output, count), strict=True):
                    rows[at] = list(map(self._whole_text, row))
        return rows

    def encode(self, sources: Sequence[str]) -> list[list[int]]:
        """Return the ids that the model reads for each source."""
        texts = [self._prefix + line for line in sources]
        found = self.tokenizer(texts, verbose=False)["input_ids"]
        return list(map(self._added.corrected, texts, found))

    def encode_targets(self, targets: Sequence[str]) -> list[list[int]]:
        """Return the ids that the model should write for each target."""
        found = self.tokenizer(text_target=targets, verbose=False)["input_ids"]
        return list(map(self._added.corrected, targets, found))

    def add_characters(self, characters: Iterable[str]) -> None:
        """Give the model those characters that it cannot spell yet. Tuning must follow."""
        if not getattr(self.model.config, "share_encoder_decoder_embeddings", True):
            return  # A Marian model with two vocabularies.
        unknown, distinct = self.tokenizer.unk_token_id, sorted(set(characters))
        spelled = zip(distinct, self.encode_targets(distinct), strict=True)
        self._added.add([char for char, ids in spelled if unknown in ids], [unknown])

    def save(self, folder: Path) -> None:
        """Write a folder that this class can open again."""
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        self._added.save(folder)

    @torch.inference_mode()
    def _generate(self, sources: list[list[int]], options: dict[str, Any]) -> list[list[int]]:
        """A batch that does not fit in the GPU's memory is translated in two halves."""
        inputs = self.tokenizer.pad({"input_ids": sources}, return_tensors="pt", verbose=False)
        inputs = inputs.to(self.model.device)
        try:
            output = self.model.generate(
                **inputs, **options, **self._target_options, forced_eos_token_id=None
            )
            return list(output.tolist())
        except torch.OutOfMemoryError:
            if len(sources) == 1:
                raise UserError(
                    f"{self._name} does not fit in the GPU's memory, even for one sentence. Lower"
                    " its `beam`, or use a smaller model."
                ) from None
        half = len(sources) // 2  # Only here, after the handler, is the failed batch's memory free.
        return self._generate(sources[:half], options) + self._generate(sources[half:], options)

    def _whole_text(self, ids: list[int]) -> str:
        if self.tokenizer.eos_token_id not in ids[1:] or self.tokenizer.unk_token_id in ids:
            return ""
        return tidy(self._added.decode(ids))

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
        self, codes: tuple[str, str] | None, languages: Sequence[str | None], may_add: bool
    ) -> dict[str, int | None]:
        """Tell the tokenizer both languages, and return the options that set the target's."""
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
        is_code = re.compile(r"[a-z]{2,3}(_\w+)?").fullmatch
        ids = {
            x: self.tokenizer.convert_tokens_to_ids(tokens[x]) for x in sorted(tokens) if is_code(x)
        }
        spare, known = [code for code in ids if code not in codes], []
        for code, language in zip(codes, languages, strict=True):
            is_lacking = code not in {*tokens, *self._added.ids} and not _naming(language, tokens)
            if may_add and is_lacking and len(code) > 1:
                self._added.add([code], list(ids.values()))
            if code in self._added.ids:
                known.append(spare.pop())
                self._added.stand_ins[ids[known[-1]]] = self._added.ids[code]
            else:
                self._check_code(code, tokens, language)
                known.append(code)
        self.tokenizer.src_lang, self.tokenizer.tgt_lang = known
        target_id = self._added.ids.get(codes[1]) or self.tokenizer.convert_tokens_to_ids(
            tokens[codes[1]]
        )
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
            if not fitting and not code.startswith(">>"):
                advice += " With `tune: true`, a teacher learns a language that it lacks."
            raise UserError(f"{self._name} has no language {code}.{advice}")
        # A code with no two-letter form may be a variety of the language, as `pob` and `arz` are.
        if fitting and code not in fitting and len(primary(code.strip("><"))) == 2:
            raise UserError(
                f"{code} is not {self._name}'s code for {language}. Use {' or '.join(fitting)}."
            )


def _naming(language: str | None, codes: Collection[str]) -> list[str]:
    """Those of a model's codes or tags that stand for `language`."""
    return sorted(x for x in codes if language and primary(x.strip("><")) == primary(language))
