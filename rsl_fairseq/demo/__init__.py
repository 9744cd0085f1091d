"""A synthetic English-German corpus, and the experiment that `rsl demo` runs on it."""
