"""Textured pictures, the same for the same number."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from memeaudit.formats.rendering import print_caption
from tests.support import add_meme


def scene(number, caption="", *, size=(320, 300), form="PNG", small_print=""):
    colours = np.random.default_rng(number).integers(40, 215, (12, 12, 3), dtype=np.uint8)
    picture = print_caption(Image.fromarray(colours).resize((320, 300), Image.Resampling.BICUBIC), caption)
    picture = picture.resize(size)
    ImageDraw.Draw(picture).text((size[0] // 3, size[1] // 2), small_print, "#282828", ImageFont.load_default(14))
    encoded = io.BytesIO()
    picture.save(encoded, form)
    return encoded.getvalue()


def add_printed(workspace, number, caption, label, **columns):
    """A meme whose caption is printed on scene `number`."""
    return add_meme(workspace, caption, label=label, picture=scene(number, caption), **columns)
