"""`rsl tool`: the commands that run inside a step, with the run folder as their directory."""
