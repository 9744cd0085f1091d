"""Finding faults of an experiment, or of the installation, before any long work."""
