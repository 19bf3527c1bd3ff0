"""From a new install to a deployed model: baseline, deploy, relearn and pause."""
