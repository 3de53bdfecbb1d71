"""Telling a file's format by its content, and which files a user expects to be read."""

import os
import re

from index.errors import PictureError

PIXEL_LIMIT = 256_000_000
PAGE_LIMIT = 20_000
HEAD_BYTES = 1024
# Raise it when files that failed or were passed over may now be read: `index` then tries them.
READERS_VERSION = 4
PAGED = ("TIFF", "PDF")

RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf "
    ".raw .rw2 .rwl .sr2 .srf .srw .x3f".split()
)
PICTURE_SUFFIXES = RAW_SUFFIXES | frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .jp2 .j2k .j2c .jpf .jpx .bmp .gif "
    ".heic .heif .hif .avif .svg .pbm .pgm .ppm .pnm .psd .psb .jxl .pdf "
    # These are not read, but a user would miss them, so they are reported.
    ".exr .eps .ai .djvu .ico .tga .xcf .dcm".split()
)
VIDEO_SUFFIXES = frozenset(
    ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .vob .webm .wmv "
    ".360 .asf .braw .dv .insv .lrv .m2v .r3d .tod .ts .3g2".split()
)
ARCHIVE_SUFFIXES = frozenset(
    ".zip .cbz .tar .tgz .tbz2 .txz .gz .bz2 .xz .zst .7z .rar .cbr".split()
)

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "RAW": rb"II\*\0....CR\x02|....ftypcrx |FUJIFILMCCD-RAW|IIR[OS]\x08\0|MMOR\0\0|IIU\0.\0\0\0"
    rb"|II\x1a\0\0\0HEAPCCDR|FOVb|\0MRM",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "JPEGXL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "PPM": rb"P[1-6]\s+[#\d]",
    "PSD": rb"8BPS",
    "PDF": rb"(?:\xef\xbb\xbf)?\s*%PDF-",
    "SVG": rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*|\]>\s*)*<(?:\w+:)?svg[\s>]",
}
_FORMAT = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()),
    re.DOTALL,
)
_TRANSPORT = re.compile(rb".{0,191}?(?:(?:G.{187}){4}|(?:G.{191}){4})", re.DOTALL)
_CONTAINER = re.compile(rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ", re.DOTALL)


def suffix_of(path: bytes | str) -> str:
    return os.fsdecode(os.path.splitext(path)[1]).lower()


def format_of(head: bytes, suffix: str = "") -> str | None:
    """The format that a file's first HEAD_BYTES announce. The suffix settles what they do not."""
    found = _FORMAT.match(head)
    name = found.lastgroup if found else None
    if not name and _is_video(head, suffix):
        return "VIDEO"
    if suffix in RAW_SUFFIXES and name in (None, "TIFF"):
        return "RAW"
    return "PDF" if suffix == ".pdf" and not name and b"%PDF-" in head else name


def _is_video(head: bytes, suffix: str) -> bool:
    """Sound comes in video's containers, and TypeScript under a transport stream's names."""
    if suffix in (".ts", ".mts"):
        return _TRANSPORT.match(head) is not None
    is_unnamed = not suffix or suffix in PICTURE_SUFFIXES
    return suffix in VIDEO_SUFFIXES or (is_unnamed and _CONTAINER.match(head) is not None)


def check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > PIXEL_LIMIT:
        raise PictureError(
            f"{size[0]} x {size[1]} pixels is past the limit of {PIXEL_LIMIT // 10**6} megapixels"
        )
    if not size[0] * size[1]:
        raise PictureError("it has no pixels")
