"""Turns other tools' results into runs."""
