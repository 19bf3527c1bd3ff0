"""Bounds on any signal, well above real use."""

MAX_CHANNELS = 16
MAX_RATE_HZ = 1_000_000
MAX_ACCELERATION_G = 1e6
"""Beyond any accelerometer: such a value is a logger's mark for "no data", or a wrong scale."""
