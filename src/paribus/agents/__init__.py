"""Coding agents that work in a sandbox, and reach their model through the gateway."""
