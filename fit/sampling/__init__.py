"""Markov chains for a posterior of a few dozen parameters at most."""
