"""Reads every supported format into one document tree."""
