"""Planning, killable workers and resuming."""
