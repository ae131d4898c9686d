"""One trainer for masked and causal models, and the arms that it compares."""
