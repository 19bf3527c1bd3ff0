"""Stateless, batched signal processing."""
