"""Samples to readings, readings to the plant."""

__version__ = "0.1.0"
