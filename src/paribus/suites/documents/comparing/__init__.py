"""Aligns two document trees and finds their differences."""
