"""Every figure, recomputed from the rows of a run."""
