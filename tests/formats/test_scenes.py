import json
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from memeaudit.formats.ocr import read_caption
from memeaudit.formats.pictures import inspect_picture, looks_like_picture, open_picture, playable, videos
from memeaudit.formats.scenes import MediaReading, open_scene, read_media, read_part
from tests.data.files import encoded
from tests.formats.media import animation, long_screenshot, page, panning, video

KINDS = {
    "image/gif": animation,
    "image/webp": lambda frames: animation(frames, "WEBP"),
    "video/mp4": video,
    "video/webm": lambda frames: video(frames, "webm", "libvpx"),
    "video/quicktime": lambda frames: video(frames, "mov"),
}


def texts(reading):
    return [scene.text for scene in reading.scenes if scene.text]


@pytest.mark.parametrize("mime", KINDS)
@pytest.mark.slow
def test_one_brief_frame_of_print_is_found_in_a_moving_picture(mime):
    data = KINDS[mime]([panning(step, "BLINK TWICE" * (step == 7), points=22) for step in range(12)])
    assert looks_like_picture(data[:64])
    assert (inspect_picture(data).mime, inspect_picture(data).frames) == (mime, 12)
    reading = read_media(data)
    (scene,) = (scene for scene in reading.scenes if scene.text)
    assert (scene.text, scene.frame, scene.seconds, reading.unread) == ("BLINK TWICE", 7, 0.28, [])
    assert read_caption(open_scene(data, scene)).text == "BLINK TWICE"


def test_each_text_is_a_scene_once_even_if_one_word_changes():
    said = ["I like the cats", "I like the rats", "Good night all"]
    reading = read_media(animation([page((20, 20, text)) for text in said * 10], duration=20))
    assert (texts(reading), reading.text, reading.unread) == (said, " ".join(said), [])


def test_print_that_fades_in_or_is_typed_out_is_read_whole():
    blank, full = page(), page((20, 20, "slowly does it"))
    assert texts(read_media(video([Image.blend(blank, full, step / 39) for step in range(40)]))) == ["slowly does it"]
    typed = [page((20, 20, text)) for text in ("one", "one by", "one by one")]
    assert texts(read_media(animation(typed))) == ["one by one"]


def test_a_brief_picture_is_a_scene_without_any_print():
    data = video([panning(0, seed=2 if step == 9 else 1) for step in range(20)])
    scenes = read_media(data).scenes
    assert [scene.frame for scene in scenes] == [0, 9]
    assert np.abs(np.asarray(open_scene(data, scenes[1]), dtype=float) - panning(0, seed=2)).mean() < 6


@pytest.mark.parametrize("make", [video, animation])
def test_a_long_file_is_read_in_parts_that_can_be_stored(make):
    said = [f"this is {word}" for word in ("Monday", "Friday", "summer", "winter", "coffee", "supper")]
    data = make([page((20, 20, text), size=(320, 240)) for text in said for _ in range(2)])
    first = read_part(data)
    assert first.bookmark
    assert 0 < len(first.scenes) < len(said)
    rest = read_part(data, MediaReading.from_dict(json.loads(json.dumps(asdict(first)))))
    assert (texts(rest), rest.bookmark) == (said, None)
    assert [scene.seconds for scene in rest.scenes] == pytest.approx([0.08 * number for number in range(6)])


def test_a_long_screenshot_is_seen_in_parts_and_each_line_once():
    reading = read_media(data := long_screenshot())
    assert (reading.text, reading.unread) == ("FIRST LINE ON THE SEAM LAST LINE", [])
    assert all(max(part.size) < 2 * min(part.size) for part in (open_scene(data, each) for each in reading.scenes))
    assert [round(1800 * (y1 + y2) / 200) for _, y1, _, y2 in reading.text_boxes] == [0, 6, 17]


@pytest.mark.parametrize(("loudness", "unread"), [(None, []), (0, []), (0.3, ["sound"])])
def test_sound_is_named_unless_it_is_silence(loudness, unread):
    assert read_media(video([panning(0)] * 3, loudness=loudness)).unread == unread


def test_what_lies_past_a_limit_is_named(monkeypatch):
    assert read_media(video([panning(0)] * 4, rate="1/50")).unread == ["rest"]
    monkeypatch.setattr(limits, "SCENES", 2)
    assert read_media(animation([page((20, 20, text)) for text in ("first", "second", "third")])).unread == ["rest"]
    assert read_media(encoded(page(size=(100, 3300)))).unread == ["rest"]


def test_a_phones_video_is_upright_and_is_converted_for_the_browser_with_its_sound():
    upright = page((20, 20, "HELLO"), size=(320, 240))
    data = video([upright.rotate(90, expand=True)] * 3, "mov", "libx265", rotation=-90, loudness=0.3)
    played, mime = playable(data)
    assert (mime, videos.has_sound(played)) == ("video/webm", True)
    for file in (data, played):
        assert np.abs(np.asarray(open_picture(file), dtype=float) - upright).mean() < 4


def test_a_bad_video_is_refused_with_its_cause(monkeypatch):
    data = video([panning(0)] * 3)
    with pytest.raises(InputError, match="cut short"):
        inspect_picture(data[: len(data) // 2])
    monkeypatch.setattr(limits, "VIDEO_FRAME_PIXELS", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        inspect_picture(data)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 2)])
def test_a_sliver_of_an_animation_is_read_and_played(size):
    data = animation([Image.new("RGB", size, colour) for colour in ("red", "blue")])
    assert read_media(data).text == ""
    assert inspect_picture(playable(data)[0]).mime == "video/webm"
    assert len(read_media(encoded(Image.new("RGB", size))).scenes) == 1
