"""What to put behind a transparent picture, so that lettering of any colour shows."""

import numpy as np
from PIL import Image, ImageFilter

# In the order of preference. The last two serve where the lettering has every shade of grey.
GROUNDS = ((255, 255, 255), (64, 64, 64), (144, 144, 144), (0, 0, 0), (40, 110, 230), (230, 170, 40))
_SAMPLED_SIDE = 1024
# Root mean square over the channels, below which a colour is hard to tell from the ground.
_FAINT = 64
_NEGLIGIBLE_PIXELS = 8


def on_contrasting_ground(picture: Image.Image) -> Image.Image:
    """An RGBA picture as RGB, on the ground that hides the least of its outlines."""
    ground = Image.new("RGB", picture.size, _ground(picture))
    ground.paste(picture, mask=picture)
    return ground


def _ground(picture: Image.Image) -> tuple[int, int, int]:
    if picture.getchannel("A").getextrema()[0] == 255:
        return GROUNDS[0]
    scale = min(1, _SAMPLED_SIDE / (picture.width * picture.height) ** 0.5)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    sample = picture.resize((width, height), Image.Resampling.NEAREST)
    alpha = sample.getchannel("A")
    # Only what borders on the ground can vanish in it: a bright photograph beside the words does not count.
    borders = (np.asarray(alpha) > 16) & (np.asarray(alpha.filter(ImageFilter.BoxBlur(1))) < 224)
    colours = np.asarray(sample)[borders][:, :3].astype(np.float32)

    def hidden(ground: tuple[int, int, int]) -> int:
        return max(_NEGLIGIBLE_PIXELS, int((np.square(colours - ground).mean(axis=1) < _FAINT**2).sum()))

    return min(GROUNDS, key=hidden)
