"""Recordings to a bundle and a report."""
