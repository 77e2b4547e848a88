"""Finding what a description names in a picture, and where, from features that are already stored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import avg_pool2d, normalize

from memeaudit.model.api.inputs import GRID, Box, MemeInput
from memeaudit.model.encoders.base import encode_cached
from memeaudit.model.encoders.catalogue import open_encoder
from memeaudit.model.encoders.language import BACKGROUND, PROMPT
from memeaudit.model.encoders.picture import PictureEncoder
from memeaudit.model.language.vocabulary import as_tag
from memeaudit.model.storage.feature_cache import FeatureCache
from memeaudit.model.storage.manifest import EncoderSpec

# In cells of the grid.
BOX_SIDE = 2


class DescriptionMatcher:
    """The two encoders must share one space, as SigLIP's sides do."""

    def __init__(self, picture: EncoderSpec, caption: EncoderSpec, cache_folder: Path) -> None:
        self.picture, self.caption, self.cache = picture, caption, FeatureCache(cache_folder)

    def directions(self, descriptions: Sequence[str]) -> np.ndarray:
        """(descriptions, width). A picture's unit vector times a row is the strength of the match.

        That is how much better the description fits than neutral ones do, in hundredths of a cosine.
        """
        neutral = [MemeInput(PROMPT.format(tag)) for tag in BACKGROUND]
        prompts = [MemeInput(PROMPT.format(as_tag(text)), transient=True) for text in descriptions]
        rows = encode_cached(open_encoder(self.caption), [*neutral, *prompts], self.cache)
        vectors = normalize(torch.stack([row[0] for row in rows]).float())
        return (100 * (vectors[len(neutral) :] - vectors[: len(neutral)].mean(dim=0))).numpy()

    @torch.no_grad()
    def locate(self, meme: MemeInput, directions: np.ndarray) -> list[Box | None]:
        """For each direction, the quarter of the picture that fits it best. Only SigLIP's own encoder can tell."""
        encoder = open_encoder(self.picture)
        if not isinstance(encoder, PictureEncoder):
            return [None] * len(directions)
        cells = encode_cached(encoder, [meme], self.cache)[0][1:]
        # Given one cell alone, the pooling head takes it into the space of the descriptions.
        head = encoder.network.head
        described = normalize(head(cells[:, None].to(next(head.parameters()))).float().cpu())
        fit = (torch.from_numpy(directions) @ described.T).view(-1, GRID, GRID)
        best = avg_pool2d(fit, BOX_SIDE, stride=1).flatten(1).argmax(dim=1)
        corners = (divmod(int(at), GRID - BOX_SIDE + 1) for at in best)
        return [(x / GRID, y / GRID, (x + BOX_SIDE) / GRID, (y + BOX_SIDE) / GRID) for y, x in corners]
