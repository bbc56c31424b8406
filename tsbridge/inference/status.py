"""Why a gene has no result."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    MASKED = 1
    LOW_EXPRESSION = 2
    CONSTANT = 3
    TOO_FEW_VALUES = 4
    NOT_CONVERGED = 5
    SWITCHED = 6


STATUS_LABELS = [status.name.lower() for status in Status]
