"""Scoring methods against labelled footage."""
