"""The whole product in two minutes, on a simulated pump."""
