"""The steps of a run, their shell commands, and their execution by Snakemake."""
