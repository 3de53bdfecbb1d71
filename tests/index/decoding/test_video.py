from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from index.decoding.colour import tone_mapped
from index.decoding.pixels import decode, read_header
from index.decoding.readers.video import JUMPS
from index.decoding.stretches import read_stretch
from index.errors import PictureError
from index.moments import clock, page_at, time_at
from retrieval.parts import Part, part_of
from tests.videos import shots, view, write_video


def shown(path, time=0):
    return decode(str(path), None, page_at(time), None).rgb


def gap(one, other):
    return np.abs(cv2.blur(one, (5, 5)).astype(int) - cv2.blur(other, (5, 5))).mean()


@given(st.integers(0, 10**8))
def test_a_time_survives_being_a_page_and_a_name(milliseconds):
    page = page_at(seconds := milliseconds / 1000)
    assert (time_at(page), part_of(f"a.mp4{Part(None, page=page).suffix}").page) == (seconds, page)
    assert part_of(f"a.mp4#t={clock(seconds)}").page == pytest.approx(page, abs=51)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_frame_is_turned_and_mirrored_as_its_matrix_says(tmp_path, turns, mirrored):
    def turn(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    wanted = np.rot90(view(1), turns)[:, :: -1 if mirrored else 1]
    assert gap(shown(write_video(tmp_path / "a.mp4", [view(1)], prepare=turn)), wanted) < 5


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    def squeeze(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", [cv2.resize(view(1), (160, 240))], prepare=squeeze)
    assert gap(shown(path), view(1)) < 8


def test_an_interlaced_frame_shows_one_field(tmp_path):
    def interlace(stream):
        stream.codec_context.options |= {"x264-params": "tff=1"}

    woven = view(1).copy()
    woven[1::2] = view(2)[1::2]
    rgb = shown(write_video(tmp_path / "a.mp4", [woven], prepare=interlace))
    assert gap(*(cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (rgb, view(1)))) < 6


@pytest.mark.parametrize(("transfer", "levels"), [(16, (0.38, 0.58)), (18, (0.38, 0.75))])
def test_hdr_s_grey_card_and_paper_white_look_as_they_do_in_sdr(transfer, levels):
    deep = np.repeat(np.array([levels])[..., None] * 65535, 3, axis=2).astype(np.uint16)
    grey, white = tone_mapped(deep, transfer)[0, :, 0]
    assert (grey, white) == (pytest.approx(103, abs=8), pytest.approx(235, abs=10))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_times_count_from_a_late_start_at_a_variable_rate(tmp_path, suffix):
    times = [100 + time for time in (0, 0.5, 0.6, 7, 41, 41.5, 42)]
    frames = shots((1, 2), (2, 1), (3, 1), (4, 3), rate=1)
    path = write_video(tmp_path / f"a{suffix}", frames, times=times)
    for time, seed in ((0.55, 1), (0.6, 2), (6.9, 2), (35, 3), (41.2, 4)):
        assert gap(shown(path, time), view(seed)) < 5
    starts = [still.span[0] for start in (0, 30) for still in read_stretch(str(path), start)[0]]
    assert starts == [0, 0.6, 7, 30, 41]
    with pytest.raises(PictureError, match="no frame at 50 s"):
        shown(path, 50)


def test_a_phone_s_container_gives_its_date_place_and_camera(tmp_path):
    apple = {
        "creationdate": "2023-05-09T12:41:46+0100",
        "location.ISO6709": "+51.5334-000.1255+026/",
    }
    apple |= {"make": "Apple", "model": "iPhone"}
    tags = {f"com.apple.quicktime.{name}": text for name, text in apple.items()}
    tags |= {"creation_time": "2024-01-01T00:00:01Z", "title": "A walk"}
    capture, damage = read_header(str(write_video(tmp_path / "a.mov", shots((1, 1)), tags=tags)))
    assert (capture.taken.isoformat(), *capture[1:4], capture.title, damage) == (
        "2023-05-09T12:41:46+01:00", 51.5334, -0.1255, "Apple iPhone", "A walk", None,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("day", "taken"), [("2019", "2019-06-05T10"), ("20180102", "2018-01-02T00")]
)
def test_a_vague_date_gives_way_to_an_exact_one_within_it(tmp_path, day, taken):
    tags = {"date": day, "creation_time": "2019-06-05T10:00:00Z"}
    capture, _ = read_header(str(write_video(tmp_path / "a.mkv", shots((1, 1)), tags=tags)))
    assert capture.taken.isoformat().startswith(taken)


def test_joined_streams_are_reported_and_one_that_starts_anywhere_is_read(tmp_path):
    one, other = (write_video(tmp_path / "a.ts", shots((seed, 4))).read_bytes() for seed in (1, 2))
    for content, damage in ((one + other, JUMPS), (one[-100:] + one, None)):
        (tmp_path / "a.ts").write_bytes(content)
        assert read_header(str(tmp_path / "a.ts"))[1] == damage


def test_a_list_of_other_files_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "real.mp4", shots((1, 1)))
    (path := tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with av.open(str(path)) as followed:
        assert next(followed.decode())
    with pytest.raises(PictureError, match="unsupported kind of video"):
        shown(path)


def test_a_video_past_the_limit_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mkv", shots((1, 0.25)), times=[0, 25 * 3600])
    with pytest.raises(PictureError, match="limit of 24 hours"):
        read_header(str(path))


def test_a_picture_has_no_times(tmp_path):
    Image.fromarray(view(1)).save(tmp_path / "a.jpg")
    with pytest.raises(PictureError, match="not a video"):
        shown(tmp_path / "a.jpg", 1)
