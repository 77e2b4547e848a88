"""The features of a run's examples, ready to be batched."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from torch import Tensor

from memeaudit.model.api.inputs import MemeInput, OnStep, Progress, in_slices
from memeaudit.model.encoders.base import Encoder, Tokens, encode_cached
from memeaudit.model.storage.feature_cache import FeatureCache


class FeatureTable:
    """Cached features are held in memory. Region files are ten times as large, so they are read for each batch."""

    def __init__(
        self, encoders: Sequence[Encoder], memes: Sequence[MemeInput], cache: Path, on_progress: OnStep
    ) -> None:
        self.encoders, self.memes = encoders, memes
        self.rows: dict[str, list[Tensor]] = {encoder.spec.kind: [] for encoder in encoders if encoder.fits_in_memory}
        done = 0
        on_progress(Progress("encoding", done, len(memes)))
        for batch in in_slices(memes):
            for encoder in encoders:
                rows = encode_cached(encoder, batch, FeatureCache(cache))
                if encoder.fits_in_memory:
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

    def _rows(self, encoder: Encoder, positions: list[int]) -> list[Tensor]:
        if rows := self.rows.get(encoder.spec.kind):
            return [rows[i] for i in positions]
        return encoder.encode([self.memes[i] for i in positions])
