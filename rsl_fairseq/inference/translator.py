"""Raw text to raw text with one model."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rsl_fairseq.corpus.dictionary import EOS, PAD
from rsl_fairseq.corpus.text_pipeline import TextPipeline
from rsl_fairseq.decoding.scoring import pad_lines
from rsl_fairseq.evaluation.calibration import Hypothesis, best_texts
from rsl_fairseq.inference.loading import Hardware, load_model

# A longer line is translated in parts, since models are not trained on such lengths.
_LONGEST_PART = 500


@dataclass(frozen=True)
class DecodingSettings:
    """The content of `decoding.json`."""

    beam: int
    length_penalty: float
    max_length_ratio: float
    extra_length: int


class Translator:
    def __init__(
        self, checkpoint: Path, text_folder: Path, settings: DecodingSettings, hardware: Hardware
    ) -> None:
        self.settings, self.hardware = settings, hardware
        self.text = TextPipeline(text_folder)
        languages = self.text.settings.source, self.text.settings.target
        self.model, task = load_model(checkpoint, text_folder, *languages, hardware)
        options = Namespace(
            beam=settings.beam,
            max_len_a=settings.max_length_ratio,
            max_len_b=settings.extra_length,
            unnormalized=True,
        )
        self.generator = task.build_generator([self.model], options)

    def translate(self, lines: Sequence[str]) -> list[str]:
        return best_texts(self.hypotheses(lines), self.settings.length_penalty)

    def hypotheses(self, lines: Sequence[str]) -> list[list[Hypothesis]]:
        """The finished hypotheses of each line. A line that was split has one."""
        longest = min(_LONGEST_PART, self.model.max_positions()[0] - 1)
        parts = [self._split(line, longest) for line in lines]
        found = iter(self._search([part for line in parts for part in line]))
        results = []
        for line in parts:
            rows = [next(found) for _ in line]
            if len(rows) != 1:
                texts = best_texts(rows, self.settings.length_penalty)
                rows = [[Hypothesis(" ".join(filter(None, texts)), 0.0, 1)]]
            results.append(rows[0])
        return results

    def _split(self, line: str, longest: int) -> list[list[int]]:
        """Parts of at most `longest` subwords, cut between words wherever there are any."""
        ids = self.text.source.encode(line)
        if len(ids) - 1 <= longest:
            return [ids] if len(ids) > 1 else []
        words = line.split()
        if len(words) == 1:
            return [[*ids[:-1][at : at + longest], EOS] for at in range(0, len(ids) - 1, longest)]
        half = math.ceil(len(words) / 2)
        halves = (" ".join(words[:half]), " ".join(words[half:]))
        return [part for text in halves for part in self._split(text, longest)]

    def _search(self, sources: Sequence[list[int]]) -> list[list[Hypothesis]]:
        results: list[list[Hypothesis]] = [[] for _ in sources]
        for batch in self._batches(sources):
            tokens = pad_lines([sources[index] for index in batch], PAD).to(self.hardware.device)
            sample = {"net_input": {"src_tokens": tokens, "src_lengths": tokens.ne(PAD).sum(1)}}
            for index, row in zip(
                batch, self.generator.generate([self.model], sample), strict=True
            ):
                for each in row:
                    ids = each["tokens"].tolist()
                    text = self.text.target.decode(ids)
                    results[index].append(Hypothesis(text, float(each["score"]), len(ids)))
        return results

    def _batches(self, sources: Sequence[list[int]]) -> Iterator[list[int]]:
        batch: list[int] = []
        for index in sorted(range(len(sources)), key=lambda index: len(sources[index])):
            if batch and (len(batch) + 1) * len(sources[index]) > self.hardware.batch_tokens:
                yield batch
                batch = []
            batch.append(index)
        if batch:
            yield batch
