"""`rsl augment`"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.streams import write_output


def _option(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, show_default=False)


def augment(
    augmentation: Annotated[
        Literal["round_trip", "word_dropout", "swap", "masked_lm"], typer.Argument()
    ],
    lang: Annotated[str, _option("The text's language.")],
    paraphrases: Annotated[int | None, _option("So many on each line, with tabs between.")] = None,
    rate: Annotated[float | None, _option("The share of words to drop or replace.")] = None,
    forward: Annotated[str | None, _option("A model folder, or a Hugging Face model.")] = None,
    backward: Annotated[str | None, _option("The same, for the way back.")] = None,
    search: Annotated[Literal["beam", "sampling"] | None, _option("Of the way back.")] = None,
    masked_lm: Annotated[str | None, _option("By name or folder.")] = None,
    length_ratio: Annotated[tuple[float, float] | None, _option("The least and greatest.")] = None,
    similarity: Annotated[float | None, _option("The least cosine; 0 for no such filter.")] = None,
    encoder: Annotated[str | None, _option("A SentenceBERT model, by name or folder.")] = None,
    seed: int = 1,
    cpu: options.Cpu = False,
) -> None:
    """Paraphrase standard input, one line out for each line in. A rejected paraphrase is blank.

    The defaults are those of `training.consistency`.
    """
    from rsl_fairseq.experiment.config.loading import validate
    from rsl_fairseq.inference.hardware import Hardware
    from rsl_fairseq.labels.paraphrases.augmenter import Augmenter
    from rsl_fairseq.labels.paraphrases.settings import Consistency
    from rsl_fairseq.text.readers.lines import decode_lines, tidy

    given = {"augmentation": augmentation, "paraphrases": paraphrases, "rate": rate}
    models = {"forward": forward, "backward": backward, "search": search, "masked_lm": masked_lm}
    filters = {"length_ratio": length_ratio, "similarity": similarity, "encoder": encoder}
    settings = validate(Consistency, given | models | {"filters": filters}, Path(), "The command")
    augmenter = Augmenter(settings, lang, Hardware.best(cpu))
    lines = map(tidy, decode_lines(sys.stdin.buffer, "standard input"))
    write_output("\t".join(row) for _, row in augmenter(lines, seed))
    for fate, count in augmenter.counts.items():
        sample = "".join(
            f", such as: {a} -> {b}" for a, b in augmenter.samples.get(fate, [])[:1] if a
        )
        print(f"{count:,} {fate}{sample}", file=sys.stderr)
