"""The run folder: one SQLite database, the only source of truth, plus logs."""
