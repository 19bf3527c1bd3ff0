"""The store, the MQTT connection and the payload encodings."""
