"""Work on trained models: loading, averaging, translating and scoring."""
