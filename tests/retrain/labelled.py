"""Workspaces with enough labelled memes to train on."""

import io
import time

import numpy as np
from PIL import Image

from tests.standins import BENIGN_WORDS, HATEFUL_WORDS, TINY_RECIPE
from tests.support import BLUE, RED, add_meme

TINY = {
    name: getattr(TINY_RECIPE, name) for name in ("folds", "epochs", "width", "layers", "population", "generations")
}
TINY_OPTIONS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
GREEN = (40, 190, 60)


def speckled(number, colour=BLUE):
    """A picture that is no copy of any other number's."""
    pixels = np.clip(np.add(colour, np.random.default_rng(number).integers(-40, 40, (8, 8, 1))), 0, 255)
    out = io.BytesIO()
    Image.fromarray(pixels.astype("uint8")).resize((64, 64), Image.Resampling.NEAREST).save(out, "PNG")
    return out.getvalue()


def add_labelled(workspace, count, *, start=0, **columns):
    """Unrelated memes, of which every other one is hateful in the way that the tiny starter knows."""
    keys = []
    for number in range(start, start + count):
        label = number % 2
        caption = f"{(BENIGN_WORDS, HATEFUL_WORDS)[label][number // 2 % 4]} {number}"
        picture = speckled(number, (BLUE, RED)[label])
        keys.append(add_meme(workspace, caption, label=label, picture=picture, id=f"n{number}", **columns))
    return keys


def add_coded(workspace, count, *, start, **columns):
    """Green memes with kind words. The tiny starter passes them; a team can teach it that they are hateful."""
    return [
        add_meme(workspace, f"love kitten look {number}", picture=speckled(number, GREEN), **columns)
        for number in range(start, start + count)
    ]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
