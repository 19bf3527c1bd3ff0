"""Commands that the trainer adds to the command line through entry points."""
