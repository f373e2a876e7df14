"""Caches that embed their queries. Each needs an extra, which it imports when it is built."""
