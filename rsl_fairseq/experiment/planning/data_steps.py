"""The steps of the stage `prepare`: copying dev and test, cleaning, subwords and binarizing."""

from pathlib import Path

from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.inputs import SIDES, Content, sides_of
from rsl_fairseq.experiment.planning.layout import DATA, TEXT, UNLABELLED
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.work import Work
from rsl_fairseq.shell import flags, tool
from rsl_fairseq.text.readers.corpus import Corpus
from rsl_fairseq.text.segmented import subwords_file
from rsl_fairseq.text.text_pipeline import text_files

REMOVED = DATA / "removed"


def prepare(planner: Planner) -> None:
    """Add all the steps that turn the user's files into `data/`."""
    for name in planner.inputs.sets:
        _copy_set(planner, name)
    used = ["train", "mono_source"]
    if planner.experiment.data.mono_target:
        used.append("mono_target")
    related = planner.experiment.data.related_pairs
    for name in (*used, *map(layout.related_name, related)):
        _clean(planner, name)
    _vocabulary(planner)
    source, target = planner.experiment.pair
    _binarize(planner, "train", "train", source, target)
    _binarize(planner, "valid", "dev", source, target)
    _binarize(planner, UNLABELLED, "mono_source", source)
    if "mono_target" in used:
        _binarize(planner, "mono_target", "mono_target", target)
    for pair in related:
        _binarize_related(planner, pair)
    if planner.experiment.data.is_weighted:
        _weigh(planner)
    if not planner.experiment.decoding.max_length_ratio:
        script, bitext = tool("length-ratios"), planner.split_files("train")
        planner.add(DATA / "length_ratios", "prepare", script, layout.LENGTH_RATIOS, (), bitext)


def set_files(planner: Planner, name: str) -> list[Path]:
    """Return the run's copy of a dev or test set, and the file of its subwords if it keeps them."""
    copy, (corpus,) = layout.evaluation_file(name), planner.inputs.sets[name].corpora
    return [copy, subwords_file(copy)] if corpus.keep_subwords else [copy]


def copy_output(planner: Planner, system: str, name: str, path: Path) -> Path:
    """Add the step that copies an outside system's translation of a set. Return the copy."""
    output = layout.translation_file(layout.OUTSIDE / system, name)
    skip = _skip_flag(planner.inputs.sets[name])
    script = tool("copy-set", Corpus((path,), planner.experiment.pair[1:]).to_json(), output, *skip)
    settings = flags(text=planner.digest(path)) + skip
    planner.add(layout.OUTSIDE / system / name, "prepare", script, [output], settings)
    return output


def _copy_set(planner: Planner, name: str) -> None:
    content, output = planner.inputs.sets[name], layout.evaluation_file(name)
    skip = _skip_flag(content)
    script = tool("copy-set", content.corpora[0].to_json(), output, *skip)
    settings, counts = flags(text=content.digest) + skip, layout.counts_file(output.with_suffix(""))
    outputs = [*set_files(planner, name), counts] if skip else set_files(planner, name)
    planner.add(f"data/sets/{name}", "prepare", script, outputs, settings)


def _skip_flag(content: Content) -> list[str]:
    return flags(skip=",".join(map(str, content.skipped)) or None)


def _clean(planner: Planner, name: str) -> None:
    experiment, content = planner.experiment, planner.inputs.training[name]
    sets = planner.inputs.held_out_sets
    texts, deduplicate = _cleaned(planner, name), experiment.cleaning.duplicates
    words = [word for corpus in content.corpora for word in ("--corpus", corpus.to_json())]
    words += [word for each in sets for word in ("--set", each)]
    # The digest is of the lines that the sets leave, so the sets themselves are no part of the key.
    settings = flags(**{name: content.digest}, deduplicate=deduplicate)
    settings += flags(**dict(sorted((+content.counts).items())))
    outputs = [*texts, layout.counts_file(TEXT / name)]
    also_reads: list[object] = [*map(layout.evaluation_file, sets)]
    filters = experiment.cleaning.filters() if content.corpora else []
    words += flags(filters=",".join(filters) or None)
    if len(sides_of(name)) == 1 and "wrong_language" in filters:
        words += [word for path in _cleaned(planner, "train") for word in ("--bitext", str(path))]
        also_reads += _cleaned(planner, "train")
    if experiment.cleaning.list_removed:
        outputs.append(removed := REMOVED / f"{name}.jsonl")
        words += flags(removed=removed)
        settings += flags(removed=content.removed_digest)
    planner.add(
        TEXT / name,
        "prepare",
        tool("clean", name, *texts, *words, deduplicate=deduplicate),
        outputs,
        settings,
        also_reads=also_reads,
        work=[Work("encode", name, content.rows * len(texts), copies=1)],
    )


def _weigh(planner: Planner) -> None:
    corpora, experiment = planner.inputs.training["train"].corpora, planner.experiment
    weights = flags(weights=",".join(str(each.weight) for each in experiment.data.train))
    weights += flags(mojibake=experiment.cleaning.mojibake)
    planner.add(
        DATA / "corpus_weights",
        "prepare",
        tool("weigh-corpora", *(each.to_json() for each in corpora), *weights),
        [layout.CORPUS_WEIGHTS],
        weights + flags(files=planner.digest(*(x for each in corpora for x in each.files))),
        (layout.raw_file(f"train.{language}") for language in experiment.pair),
    )


def _cleaned(planner: Planner, name: str) -> list[object]:
    own = planner.experiment.pair
    languages = (
        [own[side] for side in SIDES[name]]
        if name in SIDES
        else planner.inputs.training[name].corpora[0].languages
    )
    return [TEXT / f"{name}.{language}" for language in languages]


def _vocabulary(planner: Planner) -> None:
    text, (source, target) = planner.experiment.text, planner.experiment.pair
    settings, inputs = (
        flags(
            source=source,
            target=target,
            source_tokenizer=text.tokenizer(text.source_tokenizer, source),
            target_tokenizer=text.tokenizer(text.target_tokenizer, target),
            subwords=text.subwords,
            romanian_diacritics=text.romanian_diacritics,
        ),
        [],
    )
    if folder := planner.experiment.text_folder:
        script = tool("adopt-text", folder)
        settings = flags(files=planner.digest(*text_files(folder, source, target)))
    elif text.existing:
        script = tool("vocabulary", *text.existing.files(), *settings)
        settings += flags(files=planner.digest(*text.existing.files()))
    else:
        settings += flags(size=text.size, joint=text.joint)
        settings += flags(placeholders=planner.experiment.placeholders)
        inputs = _cleaned(planner, "train")
        for pair in planner.experiment.data.related_pairs:
            settings += flags(related=":".join(pair))
            inputs += _cleaned(planner, layout.related_name(pair))
        script = tool("vocabulary", *settings, workers=planner.machine.cores)
    outputs = planner.text_files
    planner.add(DATA / "vocabulary", "prepare", script, outputs, settings, inputs, uses="cores")


def _binarize(planner: Planner, split: str, name: str, *languages: str) -> None:
    experiment = planner.experiment
    ratio = experiment.cleaning.max_ratio if split == "train" else None
    settings = flags(max_length=experiment.text.max_length, max_ratio=ratio)
    if name in ("mono_source", "mono_target"):
        settings += flags(sample=experiment.data.mono_sample)
    inputs = [*(set_files(planner, name) if name == "dev" else _cleaned(planner, name))]
    raw = {"train": [f"train.{language}" for language in languages], "valid": []}.get(
        split, [split]
    )
    outputs = [*planner.split_files(split), *map(layout.raw_file, raw)]
    outputs.append(layout.counts_file(DATA / split))
    if experiment.cleaning.list_removed and name != "dev":
        outputs.append(removed := REMOVED / f"{name}.by_length.jsonl")
        settings += flags(removed=removed)
    if split == UNLABELLED:  # It begins with the bitext's sources.
        inputs += [*planner.split_files("train")[:2], layout.raw_file(f"train.{languages[0]}")]
    planner.add(
        DATA / split,
        "prepare",
        tool("binarize", split, name, *languages, *settings, workers=planner.machine.cores),
        outputs,
        settings,
        [*inputs, *planner.text_files],
        uses="core" if name == "dev" else "cores",
        work=[Work("encode", name, planner.lines(name) * len(languages), copies=2)],
    )


def _binarize_related(planner: Planner, pair: tuple[str, str]) -> None:
    experiment, name = planner.experiment, layout.related_name(pair)
    settings = flags(max_length=experiment.text.max_length, max_ratio=experiment.cleaning.max_ratio)
    planner.add(
        DATA / name,
        "prepare",
        tool("binarize-related", *pair, *settings, workers=planner.machine.cores),
        [*planner.other_pairs_files([pair]), layout.counts_file(DATA / name)],
        settings,
        [*_cleaned(planner, name), *planner.text_files],
        uses="cores",
        work=[Work("encode", name, 2 * planner.lines(name), copies=1)],
    )
