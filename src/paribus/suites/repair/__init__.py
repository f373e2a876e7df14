"""The repair suite: an agent fixes a bug in a sandbox, and the fix is graded out of its reach."""
