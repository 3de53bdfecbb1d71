"""The kinds of link between two pictures."""

from collections.abc import Sequence
from typing import Literal, get_args

from index.errors import InputError

Kind = Literal["duplicate", "edit", "scene"]  # strongest first, which is also their order as text
KINDS: tuple[Kind, ...] = get_args(Kind)
Kinds = str | Sequence[str] | None  # as a caller asks for them; None is all


def checked_kinds(kind: Kinds) -> tuple[Kind, ...]:
    wanted = (
        KINDS if kind is None else list(kind) if isinstance(kind, list | tuple | set) else [kind]
    )
    for one in wanted:
        if one not in KINDS:
            raise InputError(f"kind must be one of {', '.join(KINDS)}, not {one}.")
    return tuple(one for one in KINDS if one in wanted)
