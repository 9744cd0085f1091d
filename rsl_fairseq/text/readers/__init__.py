"""The file formats of corpora, read as rows of text."""
