"""One reader for each kind of task folder."""
