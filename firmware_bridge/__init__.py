"""Samples in, from sensors and recordings. Knows nothing about models or MQTT."""
