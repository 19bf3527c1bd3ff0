"""Explores recordings, and compares the papers' methods on them. See docs/study.md."""
