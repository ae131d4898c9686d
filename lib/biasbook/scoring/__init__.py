"""The probability of a word in a blank, for masked and causal models alike."""

from biasbook.scoring.blanks import BlankScores, bears_reduced_precision, score_blanks, scores_are_shares

__all__ = ["BlankScores", "bears_reduced_precision", "score_blanks", "scores_are_shares"]
