"""Memes whose caption is printed on a textured picture."""

import io
from functools import cache

import numpy as np
from PIL import Image

from memeaudit.db.tables.memes import Meme, Picture
from memeaudit.formats.rendering import print_caption
from memeaudit.workflows.known_memes import matching
from memeaudit.workflows.pipeline import backlog
from tests.support import add_meme

JOKE = "when the meeting ends\nand the coffee is gone"


@cache
def picture(caption=JOKE, ground=1):
    colours = np.random.default_rng(ground).integers(20, 235, (14, 14, 3), dtype=np.uint8)
    return print_caption(Image.fromarray(colours).resize((400, 360), Image.Resampling.BICUBIC), caption)


def file_of(image):
    image.save(encoded := io.BytesIO(), "JPEG", quality=90)
    return encoded.getvalue()


def add_printed(workspace, file=None, caption=JOKE, **columns):
    key = add_meme(workspace, caption, picture=file or file_of(picture()), **columns)
    with workspace.write() as db:
        db.get_one(Picture, db.get_one(Meme, key).picture_sha256).text_boxes = [[0, 0, 1, 0.2]]
    return key


def catch_up(workspace):
    backlog.index_all(workspace)
    matching.catch_up(workspace)
