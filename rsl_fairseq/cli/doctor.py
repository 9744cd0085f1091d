"""`rsl doctor`"""

import typer


def doctor() -> None:
    """Check the installation and the GPUs."""
    from rsl_fairseq.cli.checks.installation import findings

    healthy = True
    for good, text in findings():
        print(f"{'ok' if good else 'FAULT':6}{text}", flush=True)
        healthy &= good
    raise typer.Exit(0 if healthy else 1)
