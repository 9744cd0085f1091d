"""The steps in which a model translates unlabelled text, shard by shard."""

import math
from pathlib import Path

from rsl_fairseq.experiment.planning import fairseq_commands as commands
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.planning.model_steps import Trained
from rsl_fairseq.experiment.planning.planner import Planner
from rsl_fairseq.experiment.planning.step import Step, make_key
from rsl_fairseq.shell import command, flags, tool


def shard_count(planner: Planner, split: str) -> int:
    names = ("train", "mono_source") if split == layout.UNLABELLED else (split,)
    lines = sum(planner.inputs.training[name].rows for name in names)
    return math.ceil(lines / planner.experiment.rounds.shard_lines)


def translations(
    planner: Planner,
    teacher: Trained,
    stage: str,
    prefixes: list[Path],
    search: str,
    beam: int | None = None,
    length_penalty: float | None = None,
) -> list[Step]:
    """Write the teacher's best translations at the first prefix, its second best at the next.

    The reverse model translates `mono_target`, and any other the unlabelled sources.
    """
    experiment, reverse = planner.experiment, teacher.folder == layout.REVERSE
    split, ranks = "mono_target" if reverse else layout.UNLABELLED, len(prefixes)
    settings = _search_flags(search, beam or experiment.decoding.beam, ranks) + flags(
        lenpen=length_penalty,
        max_len_a=experiment.decoding.max_length_ratio,
        max_len_b=commands.EXTRA_LENGTH,
    )
    count = shard_count(planner, split)
    shards = [_shard(planner, teacher, stage, split, settings, at, count) for at in range(count)]
    steps = []
    for rank, prefix in enumerate(prefixes):
        options = flags(
            rank=rank, ranks=ranks, filtered=experiment.cleaning.pseudo, reverse=reverse
        )
        script = tool("join-pseudo", prefix, *(shard.outputs[0] for shard in shards), *options)
        outputs = [*layout.indexed_files(prefix), f"{prefix}.txt", layout.counts_file(prefix)]
        steps.append(planner.add(prefix, stage, script, outputs, options, shards))
    return steps


def _search_flags(search: str, beam: int, ranks: int) -> list[str]:
    nbest = ranks if ranks > 1 else None
    if search == "sampling":
        return flags(sampling=True, beam=ranks, nbest=nbest)
    if search == "diverse_beam":  # One group for each translation that is wanted.
        return flags(beam=math.ceil(beam / ranks) * ranks, diverse_beam_groups=ranks, nbest=nbest)
    return flags(beam=beam, nbest=nbest)


def _shard(
    planner: Planner,
    teacher: Trained,
    stage: str,
    split: str,
    search: list[str],
    index: int,
    count: int,
) -> Step:
    """It lies with the teacher, so all methods that search alike share it."""
    folder = teacher.folder / "e_step" / make_key(search)[:8] / f"shard_{index}"
    settings = search + flags(shard=f"{index}/{count}")
    if "--sampling" in search:
        settings += flags(seed=int(make_key(teacher.weights.key, index), 16) % 10**6)
    pair = planner.experiment.pair[::-1] if split == "mono_target" else planner.experiment.pair
    script = command(
        *commands.fairseq("fairseq-generate", pair),
        *flags(path=teacher.checkpoint, gen_subset=split),
        *settings,
        *commands.decoding_hardware(planner.machine),
        *flags(results_path=folder),
    )
    if "--lenpen" not in search:
        script += f' --lenpen="$({command("cat", teacher.folder / layout.LENGTH_PENALTY)})"'
    needs = [teacher.calibrate, planner.data(split)]
    outputs = [folder / f"generate-{split}.txt"]
    return planner.add(folder, stage, script, outputs, settings, needs, uses="device")
