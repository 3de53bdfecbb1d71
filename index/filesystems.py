"""What kind of drive a path is on, and whether a folder is still the same one."""

import os
from typing import NamedTuple

import psutil

# Network and virtual file systems: other machines may use them, and share no memory with this one.
_SHARED = (
    "9p afpfs afs beegfs ceph cifs davfs glusterfs gpfs lustre macfuse nfs osxfuse prl_fs smb "
    "vboxsf virtiofs vmhgfs webdav fuse."
).split()
_CARDS = ("vfat", "exfat", "fat", "msdos", "fuseblk", "iso9660", "cd9660", "cdfs", "udf")


class Place(NamedTuple):
    """A folder's identity."""

    volume: int
    inode: int
    mounted: bool  # it is on another drive than the folder that lists it


def place_of(path: bytes, status: os.stat_result, outer: int | None) -> Place:
    """A folder's identity. `outer` is the device of the folder that lists it; None for a root."""
    volume, mounted = status.st_dev, outer not in (None, status.st_dev)
    if outer != status.st_dev and hasattr(os, "statvfs"):  # device numbers are used again
        volume = os.statvfs(path).f_fsid or volume
    return Place(volume % 2**63, status.st_ino % 2**63, mounted)


def is_shared(path: str | os.PathLike[str]) -> bool:
    kind, options = _mount(path)
    return (
        os.fspath(path).startswith("\\\\") or kind.startswith(tuple(_SHARED)) or "remote" in options
    )


def is_card(path: bytes) -> bool:
    """Whether a path is on a file system of memory cards and discs, which all look alike."""
    return _mount(os.fsdecode(path))[0].startswith(_CARDS)


def _mount(path: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """The type and the options of the file system."""
    inside, found = os.path.join(os.path.realpath(path), ""), ("", "", "")
    for mount in psutil.disk_partitions(all=True):  # a later mount hides an earlier
        point = os.path.join(mount.mountpoint, "")
        if inside.startswith(point) and len(point) >= len(found[0]):
            found = point, mount.fstype, mount.opts
    return found[1].lower(), found[2].split(",")
