"""Encoders' outputs on disk, as float16. Any file may be deleted at any time: it is then computed again."""

import hashlib
import io
from pathlib import Path

import numpy as np

from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.storage.brief_cache import BriefCache
from memeaudit.model.storage.files import write_atomically

# An explanation meets the passages of its score again.
_transient = BriefCache[np.ndarray](512, seconds=120)


class FeatureCache:
    """Keyed by content (a meme's picture or its text, after `modality`) and by what `encoder` spells out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, meme: MemeInput, modality: str, encoder: str) -> np.ndarray | None:
        file = self._file(meme, modality, _digest(encoder)[:12])
        if meme.transient and (kept := _transient.get(file)) is not None:
            return kept.copy()
        try:
            return np.load(file) if file else None
        except OSError, ValueError, EOFError:
            return None

    def write(self, meme: MemeInput, modality: str, encoder: str, features: np.ndarray) -> None:
        if not (file := self._file(meme, modality, _digest(encoder)[:12])):
            return
        if meme.transient:
            _transient.put(file, features.astype(np.float16))
        else:
            content = io.BytesIO()
            np.save(content, features.astype(np.float16))
            write_atomically(file, content.getvalue())

    def forget(self, meme: MemeInput) -> None:
        """Delete what any encoder made of this meme's picture and text."""
        texts = [(each, "text") for each in (meme, MemeInput(meme.caption), MemeInput(meme.post))]
        for content, modality in [(meme, "picture"), *texts]:
            if pattern := self._file(content, modality, "*"):
                for file in pattern.parent.glob(f"{pattern.name}*"):  # With any draft that a kill left.
                    file.unlink(missing_ok=True)

    def _file(self, meme: MemeInput, modality: str, suffix: str) -> Path | None:
        if (content := content_of(meme, modality)) is None:
            return None
        name = _digest(content)[:32]
        return self.folder / name[:2] / f"{name}.{suffix}.npy"


def content_of(meme: MemeInput, modality: str) -> str | None:
    """Equal for memes with the same text, or the same picture. None for a picture that has no key."""
    if modality == "text":
        return f"text {' '.join(meme.words)}"
    return None if meme.load_picture and not meme.picture_key else f"picture {meme.picture_key}{meme.hidden or ''}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
