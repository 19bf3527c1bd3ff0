"""Measurements of accuracy and speed. Each module is one command."""
