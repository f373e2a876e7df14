"""One reader for every table, JSON or TOML file that a user brings."""
