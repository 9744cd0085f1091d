"""`rsl augment`: paraphrases of raw text, as consistency regularization makes them."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from rsl_fairseq.cli import options
from rsl_fairseq.cli.streams import check_streams, write_output


def _option(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, show_default=False)


def augment(
    augmentation: Annotated[
        Literal["round_trip", "word_dropout", "swap", "masked_lm"],
        typer.Argument(help="How to make paraphrases."),
    ],
    lang: Annotated[str, _option("The code of the text's language, such as en.")],
    paraphrases: Annotated[
        int | None, _option("Print this many paraphrases of each line, separated by tabs.")
    ] = None,
    rate: Annotated[
        float | None, _option("The share of words that word_dropout drops, or masked_lm replaces.")
    ] = None,
    forward: Annotated[
        str | None,
        _option("round_trip: the model folder or Hugging Face model that translates the text."),
    ] = None,
    backward: Annotated[
        str | None, _option("round_trip: the model that translates it back.")
    ] = None,
    search: Annotated[
        Literal["beam", "sampling"] | None, _option("round_trip: how the way back is decoded.")
    ] = None,
    masked_lm: Annotated[
        str | None, _option("masked_lm: a Hugging Face masked language model, by name or folder.")
    ] = None,
    length_ratio: Annotated[
        tuple[float, float] | None,
        _option("Keep a paraphrase if the line's words, divided by its own, are in this range."),
    ] = None,
    similarity: Annotated[
        float | None,
        _option("Keep a paraphrase if its embedding has this cosine with the line's. 0 keeps all."),
    ] = None,
    encoder: Annotated[
        str | None, _option("The SentenceBERT model for those embeddings, by name or folder.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The seed of all random choices.")] = 1,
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

    check_streams()
    given = {"augmentation": augmentation, "paraphrases": paraphrases, "rate": rate}
    models = {"forward": forward, "backward": backward, "search": search, "masked_lm": masked_lm}
    filters = {"length_ratio": length_ratio, "similarity": similarity, "encoder": encoder}
    settings = validate(Consistency, given | models | {"filters": filters}, Path(), "The command")
    augmenter = Augmenter(settings, lang, Hardware.best(cpu))
    lines = map(tidy, decode_lines(sys.stdin.buffer, "standard input"))
    write_output("\t".join(row) for _, row in augmenter(lines, seed))
    if sys.stderr is None:  # `print` would then add the counts to the paraphrases.
        return
    for outcome, count in augmenter.counts.items():
        line, paraphrase = augmenter.samples.get(outcome, [("", "")])[0]
        sample = f", such as: {line} -> {paraphrase}" if line else ""
        print(f"{count:,} {outcome}{sample}", file=sys.stderr)
