"""The non-parametric swap analysis of Bays (2016)."""
