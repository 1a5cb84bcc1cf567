"""Bayes factors with JZS priors."""

MAX_FACTORS = 4
