"""The bundle format and the models that it holds."""
