"""Tell whether one picture only repeats another, down to print that is too small for a fingerprint to see."""

import math

import cv2
import numpy as np
from PIL import Image

# In a much smaller copy, nobody could read what the larger one says.
MOST_SCALE = 3.1
MOST_PIXELS = 16_000_000
# For brightness and each colour channel: the blur, in pixels, that evens out compression, and the error that it may
# leave, in grey levels of 255. Compression keeps colour at half the resolution.
TOLERANCES = ((1.0, 10), (2.0, 14), (2.0, 14))
# Resizing and compression err most at edges, so this share of the local contrast is allowed on top.
EDGE_SHARE = 0.3


def adds_nothing(first: Image.Image, second: Image.Image) -> bool:
    """Whether the two show the same at every pixel of the smaller one, up to resizing and compression."""
    small, large = sorted((first.size, second.size), key=math.prod)
    if math.prod(large) > MOST_SCALE**2 * math.prod(small):
        return False
    scale = min(1, math.sqrt(MOST_PIXELS / math.prod(small)))
    size = (math.ceil(small[0] * scale), math.ceil(small[1] * scale))
    ones, others = (each.resize(size, Image.Resampling.BICUBIC).convert("YCbCr").split() for each in (first, second))
    return all(
        _excess(one, other, blur) <= allowed
        for one, other, (blur, allowed) in zip(ones, others, TOLERANCES, strict=True)
    )


def _excess(first: Image.Image, second: Image.Image, blur: float) -> float:
    """The worst difference between two channels that no edge which both have can explain."""
    one, other = (cv2.GaussianBlur(np.asarray(channel), (0, 0), blur) for channel in (first, second))
    brush = np.ones((2 * round(blur) + 1,) * 2, np.uint8)
    edges = np.minimum(*(cv2.morphologyEx(channel, cv2.MORPH_GRADIENT, brush) for channel in (one, other)))
    return float(cv2.subtract(cv2.absdiff(one, other), cv2.convertScaleAbs(edges, alpha=EDGE_SHARE)).max())
