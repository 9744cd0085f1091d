"""`rsl doctor --full`: a few minutes of real jobs on a machine, before a run of days."""
