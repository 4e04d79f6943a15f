"""Remaking the shipped weights. PyTorch is needed here only."""
