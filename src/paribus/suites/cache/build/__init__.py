"""Builds the built-in pairs, and mixes in public data."""
