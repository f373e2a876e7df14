"""Memory in the repair suite: in an agent's prompt, or scored alone."""
