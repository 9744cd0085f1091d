"""Files of records with a key for each side: JSON Lines and Parquet, as Hugging Face has them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from math import isnan
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers import headers
from rsl_fairseq.text.readers.lines import Row, Source, opened, raw_lines
from rsl_fairseq.text.readers.tables import FIRST_ROWS

Placed = tuple[str, Any]  # words for a record's place in its file, and the record


def json_records(path: Source, encoding: str) -> Iterator[Placed]:
    """Yield the value on each line of a JSON Lines file."""
    for number, line in enumerate(raw_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            advice = _ONE_A_LINE if line.lstrip().startswith(("[", "{")) else ""
            raise UserError(
                f"{path}, line {number:,} is not valid JSON: {error}.{advice}"
            ) from None
        if isinstance(record, list):
            raise UserError(f"{path}, line {number:,} is a JSON array.{_ONE_A_LINE}")
        yield f"line {number:,}", record


def parquet_records(path: Source) -> Iterator[Placed]:
    """Yield each row of a Parquet file, reading a thousand at once."""
    try:
        from pyarrow import ArrowException, parquet
    except ImportError:
        raise UserError(
            f"{path} is Parquet, which needs: pip install 'rsl_fairseq[parquet]'"
        ) from None
    with opened(path) as file:
        try:
            batches = parquet.ParquetFile(file).iter_batches(1000, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield f"row {number:,}", record
        except (ArrowException, UnicodeError) as error:
            raise UserError(f"{path} cannot be read as Parquet: {str(error)[:200]}") from None


def read_records(
    path: Source, records: Iterable[Placed], languages: Sequence[str], columns: Sequence[str]
) -> Iterator[Row]:
    """Yield the text of each side, from a record's own keys or from those under `translation`.

    A side that is null or left out is empty. A record with other keys in its place is refused.
    """
    rest = ((place, _flat(path, place, record)) for place, record in records)
    start = list(islice(rest, FIRST_ROWS))
    top = [fields for _, fields in start]
    complete, keys, language_keys = _choose_keys(path, top, languages, columns)
    for place, fields in chain(start, rest):
        values = [fields.get(key) for key in keys]
        has_keys = keys and (fields.keys() >= set(keys) or fields.keys() <= complete)
        if not has_keys or not all(isinstance(value, str | None) for value in values):
            raise UserError(
                f"{path}, {place} is not an object with text under"
                f" {' and '.join(keys or columns or languages)}. Its keys are:"
                f" {', '.join(fields)[:200]}. Name the two in `columns`."
            )
        texts = [tidy(value or "") for value in values]
        try:
            "".join(texts).encode()
        except UnicodeError:
            raise UserError(
                f"{path}, {place} is not valid JSON: it has half a character."
            ) from None
        if language_keys:
            stated = [str(fields.get(key)) for key in language_keys]
            texts = headers.oriented(texts, stated, languages)
        yield tuple(texts)


def _choose_keys(
    path: Source, top: Sequence[dict[str, Any]], languages: Sequence[str], columns: Sequence[str]
) -> tuple[set[str], Sequence[str], Sequence[str]]:
    """Return the keys of the first record with both sides: all, the sides', and the languages'."""
    for fields in top:
        names, every_key = list(fields), {"translation", *fields}
        if columns:
            if fields.keys() >= set(columns):
                return every_key, columns, ()
            continue
        # A number under `id` is not Indonesian.
        text = [name if isinstance(fields[name], str | None) else "" for name in names]
        by_language = headers.by_language(text, languages)
        if places := by_language or headers.by_role(text):
            values = [[x[name] for x in top if isinstance(x.get(name), str)] for name in names]
            headers.refuse_revision(path, names, values, places, languages)
            stating = [] if by_language else headers.language_fields(names)
            return every_key, [names[at] for at in places], [names[at] for at in stating]
    return set(), (), ()


_ONE_A_LINE = " Each line must hold one whole object. For an array, use: jq -c '.[]'"


def _flat(path: Source, place: str, record: Any) -> dict[str, Any]:
    """Return a record's fields with those under `translation`. pandas writes null as NaN."""
    if not isinstance(record, dict | None):
        raise UserError(f"{path}, {place} is not an object with a key for each side.")
    fields = dict(record or {})
    if isinstance(fields.get("translation"), dict):
        fields |= fields.pop("translation")
    return {key: None if isinstance(x, float) and isnan(x) else x for key, x in fields.items()}
