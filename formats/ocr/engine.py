"""The two networks, which come with the RapidOCR package: one finds lines of print, and one reads a line."""

import os
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

# The detector's smallest working size.
_DETECTION_SIDE = 320
# The recogniser's shortest input, in multiples of its height.
_SHORTEST = 320 / 48
# Outlined capitals stand close, and taking only the likeliest character runs their words together.
_LIKELY_SPACE = 0.05


def detect_lines(page: Image.Image) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each line's corners in pixels, (4, 2), and its cut-out in BGR. A tall one is turned a quarter to the left."""
    from rapidocr.main import RapidOCRError

    # The detector would enlarge a sliver's long side without bound.
    size = max(page.width, _DETECTION_SIDE), max(page.height, _DETECTION_SIDE)
    padded = Image.new("RGB", size, page.getpixel((page.width - 1, page.height - 1)))
    padded.paste(page)
    try:
        cutouts, found = _engine().detect_and_crop(np.ascontiguousarray(np.asarray(padded)[:, :, ::-1]), {})
    except RapidOCRError:  # Its way to say that there are none.
        return []
    return list(zip(found.boxes, cutouts, strict=True))


def recognise(cutout: np.ndarray) -> tuple[str, float]:
    """A line's text, and the mean probability of its characters."""
    network = _recogniser()
    line = network.resize_norm_img(np.ascontiguousarray(cutout), max(_SHORTEST, cutout.shape[1] / cutout.shape[0]))
    chances = network.session(line[None])[0]  # (steps, characters), where the first is CTC's blank and the last a space
    best = chances.argmax(axis=1)
    starts = (best > 0) & (np.diff(best, prepend=0) != 0)
    characters, text, is_gap = network.postprocess_op.character, "", False
    for character, is_new, space in zip(best, starts, chances[:, -1], strict=True):
        if is_new:
            if is_gap and " " not in (text[-1:], characters[character]):
                text += " "
            text += characters[character]
        is_gap = not is_new and (is_gap or (character == 0 and space > _LIKELY_SPACE))
    return text.strip(), float(chances.max(axis=1)[starts].mean()) if starts.any() else 0


@cache
def _recogniser() -> Any:
    _engine().recognize_txt([np.zeros((48, 48, 3), np.uint8)])  # This loads it.
    return _engine().text_rec


@cache
def _engine() -> Any:
    # Imported here because it loads OpenCV and ONNX Runtime, which most processes never need.
    from rapidocr import RapidOCR

    # ONNX Runtime would take every core, also where several workers share the machine.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    return RapidOCR(
        params={
            "Global.log_level": "error",
            "Global.use_vertical_padding": False,
            "Det.limit_side_len": _DETECTION_SIDE,
            "Det.limit_type": "min",
            # Without it, a third of the time goes into asking the system for memory again at each layer.
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
            "EngineConfig.onnxruntime.intra_op_num_threads": int(threads) if threads.isdecimal() else -1,
        }
    )
