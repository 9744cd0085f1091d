"""From a config file to a finished run: planning the steps, running them, and reporting."""
