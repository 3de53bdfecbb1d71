"""What a file's surroundings say of it: XMP sidecars, Google Takeout's JSON, and its own name."""

import json
import os
import re
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime

from index.capture import NO_CAPTURE, Capture, dated, layered, placed, worded
from index.surroundings import TAKEOUT_NAME, folded

LARGEST = 20_000_000  # bytes of a sidecar that is read

_COPY = re.compile(
    r"(.*?)(?:-(?:edited|bearbeitet|modifié|editado|modificato|bewerkt))?(\(\d+\))?(\.[^.]*)?",
    re.DOTALL,
)
_NAMED_TIME = re.compile(
    r"""(?<![0-9]) (?<![0-9][a-f])  # no part of a longer number, or of a hash
    (19\d\d|20\d\d) ([-_.]?) (\d\d) \2 (\d\d)
    (?: (?:[-_ T]|\ at\ )? (\d\d|\d(?=\.)) ([-_.]?) (\d\d) \6 (\d\d) (?:\d{3})? (?:\s([ap])m)? )?
    (?![0-9]|[a-f][0-9])""",
    re.VERBOSE | re.IGNORECASE,
)
_MALFORMED = (ValueError, LookupError, TypeError, OverflowError, RecursionError, OSError)


def sidecars_of(name: bytes, listing: Container[str]) -> list[str]:
    """Those of a folder's `folded` names that may be a file's sidecars, the most its own first.

    Takeout cuts a long name, numbers a second one after the suffix, and gives an edit no JSON.
    """
    whole = folded(name)
    stem, copy = os.path.splitext(whole)[0], _COPY.fullmatch(whole)
    assert copy
    takeout = (
        f"{(base + more)[:length]}{number}.json"
        for base, number in ((copy[1] + (copy[3] or ""), copy[2] or ""), (whole, ""))
        for more in (".supplemental-metadata", "")
        for length in (None, TAKEOUT_NAME)
        if (copy[2] or "") in (base + more)[:length] + number
    )
    names = dict.fromkeys([f"{whole}.xmp", f"{stem}.xmp", *takeout, f"{stem}.json"])
    return [one for one in names if one in listing]


def described(path: bytes, inner: Capture, sidecars: list[bytes]) -> Capture:
    """An XMP sidecar corrects the file, and Takeout and the name fill in what both lack."""
    before, after = list[Capture](), list[Capture]()
    for sidecar in sidecars:
        with open(sidecar, "rb") as file:
            content = file.read(LARGEST)
        if sidecar.lower().endswith(b".xmp"):
            from index.decoding.written import written_in

            before.append(written_in(content, "sidecar").capture)
        else:
            after.append(of_takeout(content))
    return layered([*before, inner, *after, of_name(os.fsdecode(os.path.basename(path)))])


def of_takeout(content: bytes) -> Capture:
    """Its `title` is only the file's name."""
    found = []
    with suppress(*_MALFORMED):
        record = json.loads(content)
        time = datetime.fromtimestamp(int(record["photoTakenTime"]["timestamp"]), UTC)
        found.append(dated(time, "takeout"))
        if isinstance(caption := record.get("description"), str):
            found.append(worded(caption=caption))
        for name in ("geoData", "geoDataExif"):
            with suppress(*_MALFORMED):
                found.append(
                    placed(*(float(record[name][one]) for one in ("latitude", "longitude")))
                )
    return layered(found)


def of_name(name: str) -> Capture:
    """A date with its year first, and any time that follows it."""
    for found in _NAMED_TIME.finditer(name):
        year, _, month, day, hour, _, minute, second, half = found.groups("0")
        hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half in "pP")
        for clock in ((hours, int(minute), int(second)), (0, 0, 0)):
            with suppress(ValueError):
                return dated(datetime(int(year), int(month), int(day), *clock), "name")
    return NO_CAPTURE
