"""Gibbs sampling: BayesianSVD."""
