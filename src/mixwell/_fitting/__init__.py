"""Fitting a mixture whose parameters are unknown."""
