"""The names of the corpus formats. Every command needs them, and few need the readers."""

from typing import Literal

Format = Literal[
    "text",
    "tsv",
    "quoted_tsv",
    "csv",
    "xlsx",
    "jsonl",
    "parquet",
    "tmx",
    "xliff",
    "xml",
    "sgm",
    "tags",
]
