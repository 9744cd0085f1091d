"""Everything that makes synthetic text: teachers, scorers, selectors, filters and paraphrases."""
