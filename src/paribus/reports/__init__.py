"""Findings and rows, as people and other programs read them."""
