"""Retries for calls to the carrier's API."""
