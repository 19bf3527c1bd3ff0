"""From evidence to levels: diagnosis, sensor checks and persistence."""
