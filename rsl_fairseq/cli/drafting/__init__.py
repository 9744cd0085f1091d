"""What `rsl init` needs to draft a first config from a user's files or from a recipe."""
