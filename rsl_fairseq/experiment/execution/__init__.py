"""Running planned steps: Snakemake, Slurm, locks, the run folder's records, and when to stop."""
