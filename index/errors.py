"""Errors whose messages are meant for users."""


class ContourdbError(Exception):
    """Base of every error that contourdb raises on purpose."""


class PictureError(ContourdbError):
    """A picture cannot be read, or cannot serve as a query."""


class CollectionError(ContourdbError):
    """A collection is missing, busy, damaged, read-only or too new."""


class DamageError(CollectionError):
    """What is stored in SQLite is not what was written."""


class InputError(ContourdbError, ValueError):
    """An argument is wrong."""
