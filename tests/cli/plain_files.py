"""What a user of plain fairseq has."""

import shutil
from itertools import islice

from rsl_fairseq.text.indexed import indexed_writer, read_indexed


def write_data_bin(release_1, data):
    """A few of release 1's pairs, with nothing but what fairseq-preprocess would have written."""
    data.mkdir()
    for language in ("en", "de"):
        shutil.copy(release_1 / f"run/data/dict.{language}.txt", data)
        for split, count in {"train": 11, "valid": 8}.items():
            name = f"{split}.en-de.{language}"
            with indexed_writer(data / name, 1000) as append:
                for ids in islice(read_indexed(release_1 / "run/data" / name), count):
                    append(ids)
    return data
