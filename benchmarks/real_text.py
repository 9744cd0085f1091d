"""How well a model folder translates a dev set in the forms that real text takes.

python -m benchmarks.real_text RUN/best dev.en dev.de
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from random import Random
from typing import Annotated

import regex
import sacrebleu
import torch
import typer
from tabulate import tabulate

from rsl_fairseq import Translator
from rsl_fairseq.text.readers.lines import read_aligned
from rsl_fairseq.text.segmented import with_subwords
from rsl_fairseq.text.text_pipeline import TextPipeline

_WORD = regex.compile(r"(?<![\w'’-])\p{L}{4,}(?![\w'’-])")
_BOLD = regex.compile(r"<b>(.*)</b>")
_MIN_DICE = 0.5
Row = tuple[str, str, str, str]  # the form, its score, the score that it stands beside, and a count


class Bench:
    """A model, a dev set, and the model's translations of its plain lines."""

    def __init__(self, model: Path, sources: list[str], references: list[str]) -> None:
        self.model, self.sources, self.references = model, sources, references
        self.translate = Translator(model, "cpu").translate
        self.plain, self.metric = self.translate(sources), sacrebleu.BLEU()

    def bleu(self, outputs: Sequence[str], references: Sequence[str] = ()) -> str:
        return f"{self.metric.corpus_score(outputs, [references or self.references]).score:.2f}"

    def plain_row(self) -> Row:
        """Beside the model alone, which gets each line's subwords as they are."""
        codec = TextPipeline(self.model).source

        def alone(lines: list[str]) -> list[str]:
            return self.translate([with_subwords(x, " ".join(codec.pieces(x))) for x in lines])

        seconds = {alone: 0.0, self.translate: 0.0}
        for _, translate in product(range(3), seconds):
            start = time.process_time()
            translate(self.sources)
            seconds[translate] += time.process_time() - start
        ratio = f"{seconds[self.translate] / seconds[alone]:.2f} times its time"
        return (
            "Plain, beside the model alone",
            self.bleu(self.plain),
            self.bleu(alone(self.sources)),
            ratio,
        )

    def respelled_rows(self) -> Iterator[Row]:
        found = self.translate([line.upper() for line in self.sources])
        references = [line.upper() for line in self.references]
        plain = self.bleu([line.upper() for line in self.plain], references)
        yield "Capitals, against references in capitals", self.bleu(found, references), plain, ""
        forms: dict[str, Callable[[str], str]] = {
            "Title Case": str.title,
            "Soft hyphens": lambda line: _WORD.sub(lambda x: f"{x[0][:2]}\xad{x[0][2:]}", line),
            "After a left-to-right mark": lambda line: f"\u200e{line}",
        }
        for name, form in forms.items():
            found = self.translate(list(map(form, self.sources)))
            yield name, self.bleu(found), self.bleu(self.plain), ""
        sources, references, plain_lines = (
            [" ".join(lines[at : at + 2]) for at in range(0, len(lines), 2)]
            for lines in (self.sources, self.references, self.plain)
        )
        scores = (self.bleu(x, references) for x in (self.translate(sources), plain_lines))
        yield "Two sentences on a line", next(scores), next(scores), ""

    def span_row(self, name: str, before: str, after: str) -> Row:
        """Put `before` and `after` around a random word of each line, and score without them."""
        draws, spans = Random(1), [x.strip() for x in (before, after) if x]
        words = (draws.choice(list(regex.finditer(r"\w+", line))) for line in self.sources)
        found = self.translate([_around(word, before, after) for word in words])
        lost = sum(line.count(span) != 1 for line in found for span in spans)
        pattern = regex.compile(
            "|".join(
                f" ?{regex.escape(x.strip())}" if " " in x else regex.escape(x)
                for x in (before, after)
                if x
            )
        )
        score = self.bleu([pattern.sub("", line).strip() for line in found])
        return name, score, self.bleu(self.plain), f"{lost} of {len(found) * len(spans):,} lost"

    def placeholder_row(self, terms: dict[str, str]) -> Row:
        """Replace a word and its counterpart in the reference, and in the plain line's output."""
        draws, rows = Random(1), []
        for source, *targets in zip(self.sources, self.references, self.plain, strict=True):
            words = [x for x in _WORD.findall(source) if terms.get(x) in _WORD.findall(targets[0])]
            if words:
                word = draws.choice(words)
                replaced = (regex.sub(rf"\b{terms[word]}\b", "{name}", x, count=1) for x in targets)
                rows.append((regex.sub(rf"\b{word}\b", "{name}", source, count=1), *replaced))
        sources, references, plain = map(list, zip(*rows, strict=True))
        found = self.translate(sources)
        count = f"{sum(line.count('{name}') != 1 for line in found)} of {len(found):,} lost"
        scores = self.bleu(found, references), self.bleu(plain, references)
        return "A placeholder in the place of a word", *scores, count

    def number_row(self) -> Row:
        draws, lines, numbers = Random(1), [], []
        for line in self.sources:
            numbers.append(str(draws.randrange(101, 10 ** draws.randint(3, 7))))
            word = draws.choice(list(regex.finditer(r"\w+", line)))
            lines.append(_around(word, f"{numbers[-1]} ", ""))
        found = (regex.sub(r"(?<=\d)[., ](?=\d{3})", "", x) for x in self.translate(lines))
        lost = sum(number not in line for number, line in zip(numbers, found, strict=True))
        return "A number before a word", "", "", f"{lost} of {len(lines):,} lost"

    def placing_row(self, name: str, counterpart: Callable[[str], str | None]) -> Row:
        """Tag a word whose counterpart the reference has, and count where the output has it too."""
        draws, lines, wanted = Random(1), [], []
        for source, reference in zip(self.sources, self.references, strict=True):
            theirs = _WORD.findall(reference)
            words = [x for x in _WORD.finditer(source) if theirs.count(counterpart(x[0])) == 1]
            if words:
                lines.append(_around(word := draws.choice(words), "<b>", "</b>"))
                wanted.append(counterpart(word[0]))
        right = [
            _BOLD.findall(line) == [word]
            for word, line in zip(wanted, self.translate(lines), strict=True)
            if word in _WORD.findall(line)
        ]
        return name, "", "", f"{sum(right)} of {len(right)} around just that word"

    def glossary_row(self, terms: dict[str, str]) -> Row:
        found = Translator(self.model, "cpu", glossary=terms).translate(self.sources)
        used = [
            [
                terms[word].lower() in map(str.lower, regex.findall(r"\p{L}+", output))
                for source, output in zip(self.sources, outputs, strict=True)
                for word in _WORD.findall(source.lower())
                if word in terms
            ]
            for outputs in (found, self.plain)
        ]
        scores = (sacrebleu.corpus_chrf(x, [self.references]).score for x in (found, self.plain))
        count = f"{sum(used[0]):,} of {len(used[0]):,} terms used; {sum(used[1]):,} without it"
        return (
            f"A glossary of {len(terms)} terms",
            f"chrF {next(scores):.2f}",
            f"chrF {next(scores):.2f}",
            count,
        )


def terms_from(sources: Sequence[str], references: Sequence[str]) -> dict[str, str]:
    """Return the words that are each other's likeliest counterparts, by Dice's coefficient."""
    ours = [sorted(set(_WORD.findall(line.lower()))) for line in sources]
    theirs = [sorted(set(_WORD.findall(line))) for line in references]
    source_counts, target_counts = (
        Counter(x for line in side for x in line) for side in (ours, theirs)
    )
    together = Counter(pair for a, b in zip(ours, theirs, strict=True) for pair in product(a, b))
    dice = {
        (source, target): 2 * count / (source_counts[source] + target_counts[target])
        for (source, target), count in together.items()
        if count > 1
    }
    terms: dict[str, str] = {}
    for source, target in sorted(dice, key=dice.__getitem__, reverse=True):
        if (
            dice[source, target] >= _MIN_DICE
            and source not in terms
            and target not in terms.values()
        ):
            terms[source] = target
    return terms


def _around(word: "regex.Match[str]", before: str, after: str) -> str:
    return f"{word.string[: word.start()]}{before}{word[0]}{after}{word.string[word.end() :]}"


def main(
    model: Annotated[Path, typer.Argument(help="A model folder.")],
    sources: Annotated[Path, typer.Argument(help="Plain sentences, one a line.")],
    references: Annotated[Path, typer.Argument(help="Their translations.")],
) -> None:
    """Print the score of each form of the text, beside that of the plain text."""
    torch.set_num_threads(1)
    pairs = [pair for pair in read_aligned(sources, references) if regex.search(r"\w", pair[0])]
    bench = Bench(model, [pair[0] for pair in pairs], [pair[1] for pair in pairs])
    terms = terms_from(bench.sources, bench.references)
    rows = [
        bench.plain_row(),
        *bench.respelled_rows(),
        bench.span_row("A tag around a word", "<b>", "</b>"),
        bench.span_row("An emoji after a word", "", " 😀"),
        bench.placeholder_row(terms),
        bench.number_row(),
        bench.placing_row("A tag around a word that both sides share", str.capitalize),
        bench.placing_row("A tag around a word that is translated", terms.get),
        bench.glossary_row(terms),
    ]
    print(tabulate(rows, ["Text", "BLEU", "Plain", "Count"], "github", disable_numparse=True))
    print(f"\n{len(pairs):,} lines. BLEU: {bench.metric.get_signature()}")


if __name__ == "__main__":
    typer.run(main)
