"""Making the commands that a message suggests act on the collection that is in use."""

import os
import re
import shlex

_SUGGESTED = re.compile(
    r"(?:(?<=`)|(?<=: ))contourdb "
    r"(?:index|info|list|groups|motifs|remove|relocate|rebuild|check)\b(?![^`]* --db )"
)


def with_db(message: str, db: str | os.PathLike[str] | None) -> str:
    if db is None:
        return message
    return _SUGGESTED.sub(lambda found: f"{found[0]} --db {shlex.quote(os.fspath(db))}", message)
