"""Plain functions from a model and stimuli to tidy tables. They neither plot nor write files."""
