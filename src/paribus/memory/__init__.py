"""Memories for coding agents: a protocol of two methods, and the systems that are built in."""

from paribus.memory.protocol import Item, Memory, Recalled, Turn

__all__ = ["Item", "Memory", "Recalled", "Turn"]
