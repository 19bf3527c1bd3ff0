"""Fits the health model of one channel to its baseline. See docs/health.md."""

from trainer.health.fitting import HealthFit, fit_health, health_job

__all__ = ["HealthFit", "fit_health", "health_job"]
