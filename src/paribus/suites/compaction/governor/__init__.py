"""The built-in compactor. It folds what is routine, and keeps the original for a restore."""
