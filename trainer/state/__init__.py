"""Fits the state model. Importing `options` stays light, so nothing is gathered here."""
