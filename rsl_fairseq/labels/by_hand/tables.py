"""Scoring and selecting in a pseudo folder, part by part. A finished part is never done again."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from rsl_fairseq import __version__
from rsl_fairseq.inference.hardware import Hardware
from rsl_fairseq.inference.loading import dictionary_task, load_model
from rsl_fairseq.labels.by_hand import pseudo_folder
from rsl_fairseq.labels.by_hand.data_bin import Split
from rsl_fairseq.labels.by_hand.pseudo_folder import SCORES, PseudoFolder
from rsl_fairseq.labels.candidates import NBestFile, read_pools
from rsl_fairseq.labels.pseudo_corpus import join_tables, save_table
from rsl_fairseq.labels.scorers import mean_of_peers, score_pools
from rsl_fairseq.labels.selectors import SELECTORS
from rsl_fairseq.labels.selectors.judge import Judge
from rsl_fairseq.labels.selectors.selector import Selector
from rsl_fairseq.labels.shards import Source
from rsl_fairseq.storage import checksum
from rsl_fairseq.text.indexed import read_indexed
from rsl_fairseq.text.parallel import chunks


class LoadedScorer:
    """A checkpoint, with a split's dictionaries. If `reverse`, it translates the other way."""

    def __init__(self, path: Path, split: Split, hardware: Hardware, reverse: bool = False) -> None:
        dictionaries = (split.source.file, split.target.file)[:: -1 if reverse else 1]
        self._model = load_model(path, dictionary_task(*dictionaries), hardware)
        self._reverse, self._tokens = reverse, hardware.batch_tokens
        self.name = f"{checksum(path)} {hardware.precision}{' reverse' * reverse}"

    def tables(self, folder: PseudoFolder, best_only: bool = False) -> list[Path]:
        """Return for each part a `.npy` of log-probabilities [sources, columns], in nats."""
        paths = []
        parts = chunks(read_indexed(folder.split.prefix()), pseudo_folder.PART_LINES)
        for part, lines in zip(folder.parts, parts, strict=True):
            paths.append(path := _table(folder, part, self.name, best_only))
            if not path.exists():
                files = [x._replace(ranks=1) if best_only else x for x in folder.files(part)]
                scores = np.full((len(lines), sum(file.ranks for file in files)), np.nan)
                sources, pools = [Source("", ids) for ids in lines], read_pools(files, True)
                score_pools(self._model, sources, pools, scores, self._reverse, self._tokens)
                save_table(path, scores)
        return paths


def write_peer_scores(student: PseudoFolder, peers: Sequence[LoadedScorer]) -> Path:
    """Write Eq. 4's m(y), in nats, for a folder's only teacher, and return the file's path."""
    tables = zip(*(peer.tables(student, best_only=True) for peer in peers), strict=True)
    means = (mean_of_peers([np.load(path)[:, 0] for path in part]) for part in tables)
    output = student.path / SCORES / f"{student.teachers[0]}.npy"
    join_tables(means, output, student.split.lines)
    return output


def fitted_weights(
    name: str, dev: PseudoFolder, scorers: Sequence[LoadedScorer]
) -> dict[str, float]:
    """Return the weights with which the selector `name` does best on dev's translations."""
    from rsl_fairseq.inference.metrics import Scorer

    metric = Scorer(dev.split.references(), dev.split.target.language)
    pools = []
    for part, scores in zip(dev.parts, _scores(dev, scorers), strict=True):
        pools += list(read_pools(dev.files(part), True, scores))
    for line, pool in enumerate(pools):
        for candidate in pool:
            candidate.source = line  # The judge counts through all parts.
    return SELECTORS[name].fit(list(filter(None, pools)), Judge(pools, metric, "bleu"))


def write_logits(
    folder: PseudoFolder,
    name: str,
    weights: dict[str, float],
    scorers: Sequence[LoadedScorer],
    workers: int,
) -> Path:
    """Write the logit that the selector `name` gives each translation, and return the file."""
    decisive = name, weights, [scorer.name for scorer in scorers]
    tables = [_table(folder, part, *decisive) for part in folder.parts]
    jobs = [
        (SELECTORS[name](weights), folder.files(part), scores, table)
        for part, scores, table in zip(folder.parts, _scores(folder, scorers), tables, strict=True)
        if not table.exists()
    ]
    if min(workers, len(jobs)) > 1:
        # Not forked, since the threads in which chrF may have run already would be missing there.
        with ProcessPoolExecutor(workers, get_context("spawn"), _one_thread) as pool:
            list(pool.map(_select, *zip(*jobs, strict=True)))
    else:
        for job in jobs:
            _select(*job)
    # The name tells the columns, so that a selection among other teachers never replaces this one.
    output = folder.path / SCORES / f"@{name}.{_key(folder.teachers)[:8]}.npy"
    join_tables(map(np.load, tables), output, folder.split.lines)
    return output


def _scores(folder: PseudoFolder, scorers: Sequence[LoadedScorer]) -> list[dict[str, Path]]:
    tables = {scorer.name: scorer.tables(folder) for scorer in scorers}
    return [{name: paths[part] for name, paths in tables.items()} for part in folder.parts]


def _select(
    selector: Selector, files: Sequence[NBestFile], scores: Mapping[str, Path], output: Path
) -> None:
    pools = read_pools(files, True, scores)
    save_table(output, selector.logits(pools, sum(file.ranks for file in files)))


def _one_thread() -> None:
    os.environ["RAYON_NUM_THREADS"] = "1"


def _table(folder: PseudoFolder, part: int, *settings: object) -> Path:
    key = _key(__version__, folder.teachers, folder.content(part), settings)
    return folder.path / ".tables" / f"{part}.{key[:16]}.npy"


def _key(*content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()
