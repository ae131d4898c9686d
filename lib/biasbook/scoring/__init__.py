"""From a model and text to probabilities, for masked and causal models alike."""
