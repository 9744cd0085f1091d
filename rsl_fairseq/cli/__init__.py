"""The `rsl` command. A module imports what is slow only when its command runs."""
