"""Jobs for worker processes, which cannot import a test module."""

import time

from firmware_bridge.errors import InputError


def double(number, progress):
    progress(0.5)
    progress(1)
    return 2 * number


def refuse(progress):
    raise InputError("too short")


def hang(progress):
    progress(0.0)
    time.sleep(3600)
