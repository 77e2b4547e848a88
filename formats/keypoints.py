"""Find a picture inside another, at any place and size and either way round, from SIFT keypoints (Lowe 2004).

Lookup keys hash the patch around one keypoint each, so most of them outlast a crop, a frame or a watermark.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from PIL import Image

# Pictures are brought to the area of a square of this side, which bounds the work.
KEY_SIDE, ALIGNMENT_SIDE = 224, 320
MOST_STRETCH = 20
PATCHES = 64
# In multiples of a keypoint's diameter.
PATCH_WIDTH = 6
PATCH_SIDE = 16
KEY_BITS = 32
DOUBTFUL_BITS = 5
# A patch's lowest frequencies, without those that are much the same around every keypoint.
_FREQUENCIES = [at for at in np.ndindex(8, 8) if at not in {(0, 0), (0, 1), (0, 2), (2, 0), (2, 2)}]
_ROWS, _COLUMNS = np.array(sorted(_FREQUENCIES, key=lambda at: at[0] ** 2 + at[1] ** 2)[:KEY_BITS]).T
_BITS = 1 << np.arange(KEY_BITS, dtype=np.uint32)
_FLIPS = (np.arange(2**DOUBTFUL_BITS)[:, None] >> np.arange(DOUBTFUL_BITS)) & 1

MOST_KEYPOINTS = 700
LEAST_INLIERS = 8


def _grey_at(picture: Image.Image, side: int) -> np.ndarray:
    scale = min(side / (picture.width * picture.height) ** 0.5, side * MOST_STRETCH**0.5 / max(picture.size))
    size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
    return np.asarray(picture.convert("L").resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


@dataclass(frozen=True, eq=False)
class PatchKeys:
    rows: np.ndarray
    """(patches, 2), uint32: a key, and the mask of its least certain bits. A plain picture has none."""

    @classmethod
    def of(cls, picture: Image.Image) -> Self:
        grey = _grey_at(picture, KEY_SIDE)
        found = cv2.SIFT.create(contrastThreshold=0.03, edgeThreshold=15, enable_precise_upscale=True).detect(grey)
        # Large keypoints outlast resizing, and small ones tell one caption from another.
        ranked = sorted({(each.response * each.size**0.5, each.size, *each.pt) for each in found}, reverse=True)
        inside = [
            (size * PATCH_WIDTH, x, y)
            for _, size, x, y in ranked
            if size > 2.5 and min(x, y, grey.shape[1] - x, grey.shape[0] - y) > 0.4 * size * PATCH_WIDTH
        ]
        source = grey.astype(np.float32)
        return cls(np.array([_patch_key(source, *each) for each in inside[:PATCHES]], "<u4").reshape(-1, 2))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(np.frombuffer(data, "<u4").reshape(-1, 2))

    def to_bytes(self) -> bytes:
        return self.rows.tobytes()

    def index_keys(self) -> set[int]:
        return set(self.rows[:, 0].tolist())

    def probes(self) -> set[int]:
        """What to look up: each key with its least certain bits flipped in every way."""
        return {probe for key, mask in self.rows for probe in (key ^ (_FLIPS @ _BITS[_BITS & mask > 0])).tolist()}


def _patch_key(grey: np.ndarray, width: float, x: float, y: float) -> tuple[int, int]:
    side = 4 * PATCH_SIDE
    step, middle = width / side, (side - 1) / 2
    place = np.array([[step, 0, x - step * middle], [0, step, y - step * middle]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(grey, place, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    spectrum = cv2.dct(cv2.resize(patch, (PATCH_SIDE,) * 2, interpolation=cv2.INTER_AREA))
    # The brighter side is always put on the left, so a mirror image has the same key.
    margins = spectrum[_ROWS, _COLUMNS] * np.where(_COLUMNS % 2, np.copysign(1, spectrum[0, 1]), 1)
    return int(_BITS[margins > 0].sum()), int(_BITS[np.argsort(np.abs(margins))[:DOUBTFUL_BITS]].sum())


@dataclass(frozen=True, eq=False)
class Keypoints:
    places: np.ndarray
    """(keypoints, 2): x and y in the pixels of the picture that they were found in."""
    descriptors: np.ndarray
    """(keypoints, 128), float32."""
    pixel: float
    """The picture's pixels in one of those at which they were found."""

    @classmethod
    def of(cls, picture: Image.Image) -> Self:
        grey = _grey_at(picture, ALIGNMENT_SIDE)
        sift = cv2.SIFT.create(MOST_KEYPOINTS, contrastThreshold=0.03, enable_precise_upscale=True)
        found, descriptors = sift.detectAndCompute(grey, None)
        scale = np.divide(picture.size, grey.shape[::-1])
        places = (np.array([each.pt for each in found]).reshape(-1, 2) + 0.5) * scale - 0.5
        return cls(places, descriptors if found else np.zeros((0, 128), np.float32), scale.mean())

    def mirrored_descriptors(self) -> np.ndarray:
        return self.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, 128)


def alignments(first: Keypoints, second: Keypoints) -> list[np.ndarray]:
    """The affine maps, (2, 3), from the first picture onto the second: as it is, mirrored, both or neither."""
    if min(len(first.places), len(second.places)) < LEAST_INLIERS:
        return []
    found = []
    for descriptors, handedness in ((first.descriptors, 1), (first.mirrored_descriptors(), -1)):
        nearest = cv2.BFMatcher().knnMatch(descriptors, second.descriptors, k=2)
        pairs = [(best.queryIdx, best.trainIdx) for best, other in nearest if best.distance < 0.8 * other.distance]
        if len(pairs) < LEAST_INLIERS:
            continue
        ones, others = np.transpose(pairs)
        warp, inliers = cv2.estimateAffine2D(
            first.places[ones], second.places[others], ransacReprojThreshold=2 * second.pixel
        )
        if warp is not None and inliers.sum() >= LEAST_INLIERS and _is_plausible(warp, handedness):
            found.append((int(inliers.sum()), warp))
    return [warp for _, warp in sorted(found, key=lambda each: -each[0])]


def _is_plausible(warp: np.ndarray, handedness: int) -> bool:
    if not np.isfinite(warp).all():
        return False
    most, least = np.linalg.svd(warp[:, :2], compute_uv=False)
    return bool(handedness * np.linalg.det(warp[:, :2]) > 0 and 0.1 < least <= most < min(10, 2 * least))
