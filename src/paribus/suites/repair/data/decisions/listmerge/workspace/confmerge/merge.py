"""Lays one mapping of settings over another."""

from copy import deepcopy


def merge(base, override):
    """Return the combined settings. Neither argument is changed."""
    merged = deepcopy(base)
    for key, value in override.items():
        current = merged.get(key)
        if isinstance(current, dict) and isinstance(value, dict):
            merged[key] = merge(current, value)
        else:
            merged[key] = deepcopy(value)
    return merged
