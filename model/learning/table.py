"""The features of a run's examples, ready to be batched."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from model.encoders.base import Encoder, Tokens
from model.encoders.catalogue import encode_cached
from model.feature_cache import FeatureCache
from model.inputs import MemeInput, Progress
from model.scoring import in_slices


class FeatureTable:
    """Cached features are held in memory. Region files are ten times as large, so they are read for each batch."""

    def __init__(
        self,
        encoders: Sequence[Encoder],
        memes: Sequence[MemeInput],
        cache: FeatureCache,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.encoders, self.memes = encoders, memes
        self.rows: dict[str, list[Tensor]] = {encoder.spec.kind: [] for encoder in encoders if encoder.preprocessing}
        done = 0
        on_progress(Progress("encoding", done, len(memes)))
        for batch in in_slices(memes):
            for encoder in encoders:
                rows = encode_cached(encoder, batch, cache)
                if encoder.preprocessing:
                    self.rows[encoder.spec.kind].extend(rows)
            done += len(batch)
            on_progress(Progress("encoding", done, len(memes)))

    @property
    def widths(self) -> dict[str, int]:
        return {kind: rows[0].shape[1] for kind, rows in self.rows.items()}

    def batch(self, positions: Iterable[int], *, pictures_from: Iterable[int] | None = None) -> dict[str, Tokens]:
        texts = list(positions)
        chosen = {"text": texts, "picture": texts if pictures_from is None else list(pictures_from)}
        return {e.spec.kind: Tokens.stack(self._rows(e, chosen[e.modality])) for e in self.encoders}

    def pooled(self, kinds: Sequence[str], count: int) -> Tensor:
        """Each encoder's first token, side by side, for the first `count` memes."""
        return torch.cat([torch.stack([row[0] for row in self.rows[kind][:count]]) for kind in kinds], dim=1).float()

    def _rows(self, encoder: Encoder, positions: list[int]) -> list[Tensor]:
        if rows := self.rows.get(encoder.spec.kind):
            return [rows[i] for i in positions]
        return encoder.encode([self.memes[i] for i in positions])
