"""Cyrillic, Greek, Arabic and Devanagari, through the Tesseract program where it is installed.

It fails on a whole meme, but reads a line that has been found for it and made black on white.
"""

import io
import logging
import os
import shutil
import subprocess
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageOps

LANGUAGES = ("rus", "ukr", "ell", "ara", "hin")
# Latin capitals pass for Cyrillic ones unless a Latin reading competes.
_RIVAL = "eng"
_HEIGHT = 56
_SURE = 80
_NEARLY_WHITE = 190
_TIMEOUT_SECONDS = 60

logger = logging.getLogger(__name__)


@cache
def installed_languages() -> tuple[str, ...]:
    listed = _run("--list-langs").split() if shutil.which("tesseract") else []
    return tuple(language for language in LANGUAGES if language in listed and _RIVAL in listed)


def recognise(cutouts: Sequence[np.ndarray]) -> list[str]:
    """The text of each line, which is empty unless Tesseract is sure of it."""
    if not installed_languages():
        return [""] * len(cutouts)
    pages = [(number, page) for number, cutout in enumerate(cutouts) for page in _black_on_white(cutout)]
    file = io.BytesIO()
    pages[0][1].save(file, "TIFF", save_all=True, append_images=[page for _, page in pages[1:]])
    best = [(0.0, "")] * len(cutouts)
    # One language at a time, since together they mix their letters within a line.
    for language in (*installed_languages(), _RIVAL):
        for index, words in _words_by_page(file.getvalue(), language).items():
            text, number = " ".join(word for word, _ in words), pages[index][0]
            sureness = sum(len(word) * sure for word, sure in words) / sum(len(word) for word, _ in words)
            if sureness >= _SURE:
                best[number] = max(best[number], ((sureness - _SURE / 2) * len(text), text))
    return [text if sum(not each.isascii() for each in text) > len(text) / 2 else "" for _, text in best]


def _words_by_page(tiff: bytes, language: str) -> dict[int, list[tuple[str, float]]]:
    """Each word with its confidence, from 0 to 100."""
    options = ("-l", language, "--psm", "7", "-c", "tessedit_do_invert=0", "-c", "tessedit_create_tsv=1")
    words = defaultdict(list)
    for row in _run("stdin", "stdout", *options, stdin=tiff).splitlines()[1:]:
        _, page, *_, confidence, word = row.split("\t")
        if word := unicodedata.normalize("NFKC", word.strip("\u200e\u200f ")):
            words[int(page) - 1].append((word, float(confidence)))
    return words


def _black_on_white(cutout: np.ndarray) -> list[Image.Image]:
    """Two guesses: plain print on an even ground, and a meme's white letters inside a dark outline."""
    import cv2

    line = cv2.resize(cutout, None, fx=_HEIGHT / len(cutout), fy=_HEIGHT / len(cutout), interpolation=cv2.INTER_CUBIC)
    grey = cv2.cvtColor(line, cv2.COLOR_BGR2GRAY)
    plain = grey if np.median(grey) > grey.mean() else 255 - grey
    _, shapes = cv2.connectedComponents((line.min(axis=2) > _NEARLY_WHITE).astype(np.uint8), connectivity=4)
    # What is white and touches the edge is ground.
    ground = np.isin(shapes, [0, *shapes[0], *shapes[-1], *shapes[:, 0], *shapes[:, -1]])
    guesses = (ImageOps.autocontrast(Image.fromarray(plain), 5), Image.fromarray(ground.astype(np.uint8) * 255))
    return [ImageOps.expand(guess, 10, 255) for guess in guesses]


def _run(*arguments: str, stdin: bytes = b"") -> str:
    try:
        return subprocess.run(
            ["tesseract", *arguments],
            input=stdin,
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},
        ).stdout.decode()
    except OSError, subprocess.SubprocessError:
        logger.exception("Tesseract failed")  # The lines then count as unread.
        return ""
