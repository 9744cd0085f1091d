"""Files of records with a key for each side: JSON Lines and Parquet, as Hugging Face has them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.forms import tidy
from rsl_fairseq.text.readers import headers
from rsl_fairseq.text.readers.lines import Row, Source, opened, raw_lines

Placed = tuple[str, Any]  # words for a record's place in its file, and the record


def json_records(path: Source, encoding: str) -> Iterator[Placed]:
    """Yield the value on each line of a JSON Lines file."""
    for number, line in enumerate(raw_lines(path, encoding), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            advice = _ONE_A_LINE * line.lstrip().startswith(("[", "{"))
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
    """Yield the text of each side, from a record's own keys or from those under `translation`."""
    keys, stating = list(columns), list[str]()
    for place, record in records:
        fields = _flat(record)
        if not keys:
            names = list(fields)
            # A number under `id` is no Indonesian.
            text = [name if isinstance(fields[name], str | None) else "" for name in names]
            if not (places := headers.by_language(text, languages)):
                places = headers.by_role(text)
                stating = [names[at] for at in headers.language_fields(names)]
            keys = [names[at] for at in places]
        values = [fields.get(key, ...) for key in keys]
        if not values or not all(isinstance(value, str | None) for value in values):
            raise UserError(
                f"{path}, {place} is not an object with text under"
                f" {' and '.join(keys or languages)}. Its keys are: {', '.join(fields)[:200]}."
                " Name the two in `columns`."
            )
        texts = [tidy(value or "") for value in values]
        try:
            "".join(texts).encode()
        except UnicodeError:
            raise UserError(
                f"{path}, {place} is not valid JSON: it has half a character."
            ) from None
        if stating:
            texts = headers.oriented(texts, [str(fields.get(key)) for key in stating], languages)
        yield tuple(texts)


_ONE_A_LINE = " Each line must hold one whole object. For an array, use: jq -c '.[]'"


def _flat(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        return {}
    if not isinstance(nested := record.get("translation"), dict):
        return record
    return {key: value for key, value in record.items() if key != "translation"} | nested
