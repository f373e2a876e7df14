"""What a repair arm written in Python is given, and may return."""

from paribus.agents.assignment import Agent, Assignment, ModelAccess, Report

__all__ = ["Agent", "Assignment", "ModelAccess", "Report"]
