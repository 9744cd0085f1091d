"""`rsl tool`: the commands that steps are made of. They work inside a run folder."""
