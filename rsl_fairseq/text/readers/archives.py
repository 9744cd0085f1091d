"""Finding the text in a zip archive, as OPUS and others ship them."""

import re
import zipfile
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from rsl_fairseq.errors import UserError
from rsl_fairseq.text.language.codes import matching
from rsl_fairseq.text.readers.lines import Member, Source

# Notes, OPUS's sentence ids, and what macOS adds.
_NO_TEXT = re.compile(r"(^|/)(readme|licen[cs]e|_about|\.|__macosx/)|(\.ids|/)$", re.IGNORECASE)
_ROLES = {"", "src", "source", "ref", "reference", "tgt", "trg", "target"}


def unzipped(path: Path, languages: Sequence[str], members: Sequence[str]) -> list[Source]:
    """Return the files in an archive that hold `languages`: one for each, or one with all.

    `members` are the user's choice, if there is one.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except (OSError, zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise UserError(f"{path} cannot be read as a zip archive: {error}") from None
    texts = [name for name in names if not _NO_TEXT.search(name)]
    sides = [named_for(language, texts) for language in languages]
    if members:
        chosen = list(members) if set(members) <= set(names) else []
    elif _belong_together(sides, languages):
        chosen = [each[0] for each in sides]
    else:
        chosen = texts if len(texts) == 1 else []
    if not chosen:
        raise UserError(
            f"{path} has no clear file for {' and '.join(languages)}. It has"
            f" {', '.join(texts[:20])[:1000] or 'no text'}. Set `members` (--members) to the"
            " source's and the target's, or to one with both."
        )
    return [Member(path, name) for name in chosen]


def named_for(language: str, names: Sequence[str]) -> list[str]:
    """Return the file names that end in the language, as `train.de`, `de.txt` and `a.deu.gz` do."""
    endings = [_parts(name)[-1] for name in names]
    found = matching(language, endings)
    return [name for name, ending in zip(names, endings, strict=True) if ending in found]


def _belong_together(sides: Sequence[Sequence[str]], languages: Sequence[str]) -> bool:
    """Whether each language has one file, and the names differ only in the language or the side.

    `a-src.en` and `a-ref.de` belong together, but `train.en` and `test.de` do not.
    """
    if any(len(each) != 1 for each in sides) or len({each[0] for each in sides}) < len(sides):
        return False
    if len(sides) == 1:
        return True
    source, target = (re.split("[-_ ]", " ".join(_parts(each[0])[:-1])) for each in sides)
    return all(
        x == y or {x, y} <= _ROLES or (matching(languages[0], [x]) and matching(languages[1], [y]))
        for x, y in zip_longest(source, target, fillvalue="")
    )


def _parts(name: str) -> list[str]:
    """Return a name's folders and dotted parts, without those for its format and compression."""
    bare = re.sub(r"(\.(txt|sgm|xml))?(\.(gz|bz2|xz|zst))?$", "", name.lower())
    return re.split("[./]", bare)
