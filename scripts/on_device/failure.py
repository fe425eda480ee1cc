"""Exit statuses, and the failures that keep a job from running."""

from enum import IntEnum


class Status(IntEnum):
    # As for nnfold itself.
    OK = 0
    DIFFER = 1
    BAD_INPUT = 2
    UNCHECKED = 3
    # No job returns these.
    NO_DEVICE = 10
    SEVERAL_DEVICES = 11
    UNAUTHORISED = 12
    DISK_FULL = 13
    CANNOT_BUILD = 14
    DEVICE_ERROR = 15


class Failure(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
