"""The synthetic English-German corpus and the config of `rsl demo`."""
