"""Gibbs samplers: steps, the sweep and its compilation, chains, and PyMC step methods."""
