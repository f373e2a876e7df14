"""Structured documents: how far a candidate is from the official version, and where."""
