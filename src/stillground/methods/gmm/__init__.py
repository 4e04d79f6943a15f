"""Stauffer and Grimson's mixture of Gaussians, and GMM-AIRS on top of it."""
