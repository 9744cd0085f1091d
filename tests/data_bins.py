"""Data-bins as users make them, with fairseq-preprocess."""

import sys
from unittest import mock

from rsl_fairseq.storage import write_lines


def preprocess(folder, splits, *flags):
    """Writes `folder/SPLIT.LANG` and binarizes those into `folder/bin`.

    `splits` has the lines of each language, for each of train, valid and test.
    """
    from fairseq_cli.preprocess import cli_main

    words = ["preprocess", "-s", "en", "-t", "de", "--destdir", folder / "bin", *flags]
    for split, sides in splits.items():
        words += [f"--{split}pref", folder / split]
        for language, lines in zip(("en", "de"), sides, strict=False):
            write_lines(folder / f"{split}.{language}", lines)
    with mock.patch.object(sys, "argv", list(map(str, words))):
        cli_main()
    return folder / "bin"


def fairseq_ids(prefix):
    """The lines of a binarized split, as fairseq reads them."""
    from fairseq.data.data_utils import load_indexed_dataset

    return [line.tolist() for line in load_indexed_dataset(str(prefix))]
