"""`report.html`: one page that needs no other file."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from rsl_fairseq.experiment.execution.run_folder import RunFolder
from rsl_fairseq.experiment.planning import layout
from rsl_fairseq.experiment.reporting import figures, tables
from rsl_fairseq.experiment.reporting.samples import changed_translations
from rsl_fairseq.experiment.reporting.stored_results import read_results
from rsl_fairseq.experiment.reporting.verdict import verdict
from rsl_fairseq.storage import read_json, write_lines
from rsl_fairseq.text.text_pipeline import TextSettings

_SAMPLES = 8
_MAIN_PACKAGES = "torch", "fairseq-fixed", "fairseq", "sacrebleu", "sentencepiece", "snakemake"


def write_page(run: RunFolder) -> None:
    """Write `report.html` from the run's results, logs and counts."""
    results, versions = read_results(run.path), run.path / layout.ENVIRONMENT
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = Environment(autoescape=True, undefined=StrictUndefined).from_string(template)
    noted = tables.counted(run)
    text = page.render(
        name=run.path.name,
        text=TextSettings.load(run.path / layout.DATA),
        verdict=verdict(results),
        scores=tables.scores_table(results),
        gains=tables.controls_table(results),
        labels=tables.labels_table(results["labels"]),
        reverse=tables.reverse_table(results),
        removals=tables.removals_table(run),
        compute=_compute(run),
        rounds=figures.score_by_round(results),
        curves=figures.learning_curves(run),
        maps=list(map(figures.diversity_map, results["diversity"])),
        paraphrases={name: each["samples"] for name, each in noted.items() if "samples" in each},
        examples={name: each["examples"] for name, each in noted.items() if "examples" in each},
        outcomes=tables.OUTCOMES,
        samples=changed_translations(run.path, results)[:_SAMPLES],
        environment=read_json(versions) if versions.exists() else None,
        main_packages=_MAIN_PACKAGES,
    )
    write_lines(run.path / layout.REPORT, [text])


def _compute(run: RunFolder) -> tables.Table:
    stages: dict[str, list[dict[str, Any]]] = defaultdict(list)
    statuses = run.survey(plan := run.plan())
    for step in plan:
        if "core_seconds" in (record := statuses[step.name].usage):
            stages[step.stage.replace("on_demand", "on demand")].append(record)
    stages["all"] = [record for records in stages.values() for record in records]
    rows = [
        [
            stage,
            *(
                f"{sum(x[f'{unit}_seconds'] for x in records) / 3600:.2f}"
                for unit in ("core", "gpu")
            ),
            f"{max(x['peak_mb'] for x in records):,}",
        ]
        for stage, records in stages.items()
        if records
    ]
    headers = ["stage", "core-hours", "GPU-hours", "largest process, MB"]
    note = "Of each step's last attempt. Work before an interruption is not counted."
    return tables.Table("Compute", headers, rows, 1, [note])
