"""Bounds on any signal, well above real use."""

MAX_CHANNELS = 16
MAX_RATE_HZ = 1_000_000
