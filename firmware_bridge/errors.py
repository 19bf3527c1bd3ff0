"""The error that users are meant to read."""


class InputError(Exception):
    """Wrong input or config. The message names the cause and the mend; the exit code is 2."""
