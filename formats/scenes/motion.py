"""What has changed between two small frames, each (height, width, 3) in bytes."""

import cv2
import numpy as np
from PIL import Image

from memeaudit.formats.ocr import Box

# Above the noise of compression and dithering.
_VISIBLE = 32
# About one short word of small print, and how many of its pixels must differ.
_WORD, _WORD_PIXELS = (36, 12), 16
_EDGE = 20
_NEW_SHARE = 0.33
# Where less of a frame than this changes, nothing moves, and even one new letter counts.
_STILL = 0.01


def changed(frame: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(frame, earlier))
    return np.maximum(np.maximum(red, green), blue) > _VISIBLE


def appeared(frame: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """The changed pixels that movement does not explain."""
    if (mask := changed(frame, earlier)).mean() < _STILL:
        return mask
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (frame, earlier))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST).calc(*greys, None)  # type: ignore[call-overload]
    flow += np.indices(mask.shape, dtype=np.float32)[::-1].transpose(1, 2, 0)
    moved = cv2.remap(earlier, flow[..., 0], flow[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return mask & changed(frame, moved)


def could_be_a_word(mask: np.ndarray) -> bool:
    return bool(_per_word(mask).max() >= _WORD_PIXELS)


def new_strokes(frame: np.ndarray, earlier: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where most of a word's worth of sharp edges is new. A caption that stays while its ground moves is not."""
    now, before = (each - cv2.blur(each.astype(np.float32), (5, 5)) for each in (frame, earlier))
    strength = np.abs(now).max(axis=2)
    strokes = strength > _EDGE
    new = _per_word(strokes & among & (np.abs(now - before).max(axis=2) > 0.7 * strength))
    share = 0 if changed(frame, earlier).mean() < _STILL else _NEW_SHARE
    return (new >= _WORD_PIXELS) & (new > share * _per_word(strokes))


def touches(mask: np.ndarray, box: Box) -> bool:
    x1, y1, x2, y2 = np.multiply(box, mask.shape[::-1] * 2).astype(int)
    return bool(mask[y1 : y2 + 1, x1 : x2 + 1].any())


def outline(picture: Image.Image) -> np.ndarray:
    """Enough to tell one scene from another."""
    return np.asarray(picture.resize((16, 16), Image.Resampling.BOX))


def _per_word(mask: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(mask.astype(np.uint8), cv2.CV_16U, _WORD, normalize=False, borderType=cv2.BORDER_CONSTANT)
