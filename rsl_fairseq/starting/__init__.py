"""`rsl init`: a first config, from a user's files or from a recipe."""
