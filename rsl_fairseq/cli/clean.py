"""`rsl clean`"""

from typing import Annotated

import typer

from rsl_fairseq.cli import options


def clean(
    run: options.Run,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print what would be freed. Delete nothing.")
    ] = False,
) -> None:
    """Free disk space: the E-step's finished shards, and what earlier settings have left.

    Finished steps stay finished. A shard is made again only if a step that must run reads it. If
    it then differs, as it may on other hardware, the steps that had read it run again.
    """
    from rich.filesize import decimal

    from rsl_fairseq.experiment.execution.cleaning import clean_run
    from rsl_fairseq.experiment.execution.migration.upgrading import open_converted

    freed = clean_run(open_converted(run), dry_run)
    for kind, files, size in freed:
        print(f"{kind:28}{files:>9,} files{decimal(size):>12}")
    total = decimal(sum(each.size for each in freed))
    print(f"{'Would free' if dry_run else 'Freed'} {total}." if freed else "Nothing can be freed.")
