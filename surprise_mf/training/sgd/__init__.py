"""Stochastic gradient descent: MF, SVD, SVDpp and TimeSVDpp."""
