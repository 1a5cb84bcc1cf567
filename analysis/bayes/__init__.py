"""Bayes factors with JZS priors."""
