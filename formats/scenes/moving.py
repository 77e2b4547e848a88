"""The distinct scenes of an animation or a video.

Every frame is compared with the one before. Where something has appeared, a glance looks for print, and only new
print is read. A frame becomes a scene if it has new words or shows something else.
"""

import zlib
from dataclasses import asdict, dataclass, field

import numpy as np
from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.captions import CaptionMatch, compare_captions, folded
from memeaudit.formats.errors import InputError
from memeaudit.formats.ocr import OcrResult, print_boxes, read_caption
from memeaudit.formats.pictures import videos
from memeaudit.formats.pictures.files import frames
from memeaudit.formats.pictures.frames import Frame
from memeaudit.formats.scenes import motion
from memeaudit.formats.scenes.records import MediaReading, SceneReading, from_snapshot, to_snapshot

# The short side of a frame that is compared, glanced at and read.
_COMPARED, _GLANCED, _READ = 240, 384, 720
# Any one of these makes a part: so many frames, pixels, glances or readings.
_PART_FRAMES, _PART_PIXELS, _PART_GLANCES, _PART_READS = 300, 400_000_000, 24, 4
MOST_GLANCES, MOST_READS = 1_200, 160
# What fades or slides in is looked at this often.
_DRIFT_SECONDS = 0.5
# The others are kept free for print.
_WORDLESS_SCENES = 22
_SCENES_OF_ONE_SHOT = 10
# The share of a frame that differs in another scene.
_ANOTHER_SCENE = 0.04


@dataclass
class _FrameCursor:
    """The last frame that was dealt with, and what has been spent."""

    frame: int = -1
    seconds: float = 0
    glances: int = 0
    read: list[int] = field(default_factory=list)
    """The checksums of the frames that were read, as a loop shows them again."""


def read_frames(data: bytes, so_far: MediaReading, *, count: int, pixels: int) -> MediaReading:
    """The next part of a file that has `count` frames of so many `pixels`."""
    finder = _SceneFinder(so_far, count)
    is_video = bool(videos.mime_of(data))
    if is_video and not so_far.bookmark:
        finder.unread |= {*["sound"] * videos.has_sound(data), *["rest"] * videos.has_other_pictures(data)}
    most_frames = min(limits.VIDEO_FRAMES, limits.VIDEO_PIXELS // pixels)
    try:
        for frame in frames(data, finder.at.seconds):
            is_late = finder.scenes and is_video and frame.seconds - finder.scenes[0].seconds > limits.VIDEO_SECONDS
            is_spent = finder.at.glances >= MOST_GLANCES or len(finder.at.read) >= MOST_READS
            if is_late or is_spent or finder.at.frame + 1 >= most_frames:
                finder.unread.add("rest")
                break
            if finder.take(frame, cost=max(1 / _PART_FRAMES, pixels / _PART_PIXELS)):
                return MediaReading(finder.scenes, sorted(finder.unread), asdict(finder.at))
    except InputError:
        if not finder.scenes:
            raise
        finder.unread.add("rest")
    return MediaReading(finder.scenes, sorted(finder.unread))


class _SceneFinder:
    def __init__(self, so_far: MediaReading, count: int) -> None:
        self.scenes, self.unread = list(so_far.scenes), set(so_far.unread)
        self.at = _FrameCursor(**so_far.bookmark or {})
        self._count, self._spent = count, 0.0
        self._outlines = [motion.outline(from_snapshot(scene.snapshot)) for scene in self.scenes]
        self._previous: np.ndarray | None = None
        self._unrest, self._checked_at = 0.0, self.at.seconds

    def take(self, frame: Frame, *, cost: float) -> bool:
        """Deal with the next frame. True if that ends the part."""
        picture = frame.picture(_COMPARED)
        if self._previous is None:
            self._size = min(max(picture.width, 32), 960), min(max(picture.height, 32), 960)
        small = np.asarray(picture.resize(self._size))
        previous, self._previous = self._previous, small
        if previous is None:
            self._last_checked, self._last_read = small, np.zeros_like(small)
            if self.scenes:
                return False  # The part before ended with this frame.
        appeared = np.ones(small.shape[:2], bool) if previous is None else motion.appeared(small, previous)
        was_held = frame.seconds - self.at.seconds >= _DRIFT_SECONDS / 2
        is_cut = appeared.mean() > (0 if was_held else 3 * self._unrest) + _ANOTHER_SCENE / 2
        self._unrest = float(self._unrest + appeared.mean() * (previous is not None)) / 2
        self.at.frame, self.at.seconds, self._spent = self.at.frame + 1, frame.seconds, self._spent + cost
        ends = self._spent >= 1
        is_due = ends or frame.seconds - self._checked_at >= _DRIFT_SECONDS or self.at.frame == self._count - 1
        is_due = is_due and motion.could_be_a_word(motion.changed(small, self._last_checked))
        if is_due or motion.could_be_a_word(appeared):
            strokes = motion.new_strokes(small, self._last_read if previous is None else previous, appeared)
            if is_due:
                self._last_checked, self._checked_at = small, frame.seconds
                strokes |= motion.new_strokes(small, self._last_read, motion.changed(small, self._last_read))
            self._glance(frame, small, strokes, is_cut=bool(is_cut))
        return ends and self.at.frame < self._count - 1

    def _glance(self, frame: Frame, small: np.ndarray, strokes: np.ndarray, *, is_cut: bool) -> None:
        outline = motion.outline(Image.fromarray(small))
        differences = [motion.changed(outline, other).mean() for other in self._outlines]
        looks_new = not self.scenes or (min(differences) > _ANOTHER_SCENE and (is_cut or self._shot_has_gone_on()))
        if (checksum := zlib.crc32(small.tobytes())) in self.at.read or not (looks_new or strokes.any()):
            return
        if not looks_new:
            self.at.glances, self._spent = self.at.glances + 1, self._spent + 1 / _PART_GLANCES
            if not any(motion.touches(strokes, box) for box in print_boxes(frame.picture(_GLANCED))):
                return
        picture = frame.picture(_READ)
        result = read_caption(picture)
        self.at.read = [*self.at.read, checksum]
        self._spent, self._last_read = self._spent + 1 / _PART_READS, small
        self.unread.update(result.unread)
        has_new_words = self._has_new_words(result.text)
        # Text that is typed out letter by letter is one scene.
        if has_new_words and not looks_new and self.scenes[-1].text and _begins(self.scenes[-1].text, result.text):
            del self.scenes[-1], self._outlines[-1]
        if has_new_words or looks_new:
            self._keep(picture, result, limits.SCENES if has_new_words else _WORDLESS_SCENES)

    def _shot_has_gone_on(self) -> bool:
        frames_since, seconds_since = self.at.frame - self.scenes[-1].frame, self.at.seconds - self.scenes[-1].seconds
        return frames_since >= self._count / _SCENES_OF_ONE_SHOT and seconds_since >= _DRIFT_SECONDS

    def _has_new_words(self, text: str) -> bool:
        return bool(text) and not any(
            _begins(text, scene.text) or compare_captions(text, scene.text) is CaptionMatch.SAME
            for scene in self.scenes
        )

    def _keep(self, picture: Image.Image, result: OcrResult, most: int) -> None:
        if len(self.scenes) >= most:
            self.unread.add("rest")
            return
        snapshot = to_snapshot(picture)
        self.scenes.append(SceneReading(result.text, result.boxes, self.at.frame, self.at.seconds, snapshot=snapshot))
        self._outlines.append(motion.outline(picture))


def _begins(start: str, text: str) -> bool:
    return folded(text).replace(" ", "").startswith(folded(start).replace(" ", ""))
