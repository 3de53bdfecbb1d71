"""Errors whose messages are meant for users."""

import errno
import os


class ContourdbError(Exception):
    """Base of every error that contourdb raises on purpose."""


class PictureError(ContourdbError):
    """A picture cannot be read, or cannot serve as a query."""


class TransientError(PictureError):
    """A picture could not be read just now, through no fault of its own."""


class MachineError(ContourdbError):
    """The machine lacks something that the work needs, such as memory or open files."""


class CollectionError(ContourdbError):
    """A collection is missing, busy, damaged, read-only or too new."""


class DamageError(CollectionError):
    """What is stored in SQLite is not what was written."""


class InputError(ContourdbError, ValueError):
    """An argument is wrong."""


def raise_if_machine(error: OSError) -> None:
    """Raise MachineError if open files or memory ran out, which is no fault of the file's."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
        raise MachineError(explained(error)) from error


def explained(error: OSError) -> str:
    where = f" ({os.fsdecode(error.filename)})" if isinstance(error.filename, str | bytes) else ""
    advice = " Raise the limit with `ulimit -n`." if error.errno == errno.EMFILE else ""
    return f"The system refused: {error.strerror or error}{where}.{advice}"
