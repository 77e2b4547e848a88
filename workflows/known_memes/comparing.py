"""What counts as a copy of a known meme. It opens pictures, so call it outside a transaction."""

from functools import cache, lru_cache

import numpy as np
from PIL import Image
from sqlalchemy import select

from memeaudit.db.tables.known_memes import PictureHashes
from memeaudit.db.tables.memes import Meme, Picture
from memeaudit.db.tables.pairs import PictureFingerprint
from memeaudit.db.tables.readings import PictureReading
from memeaudit.formats import alterations, pdq
from memeaudit.formats.captions import CaptionMatch, compare_captions
from memeaudit.formats.errors import InputError
from memeaudit.formats.keypoints import Keypoints, PatchKeys, alignments
from memeaudit.formats.pictures import albums, open_picture
from memeaudit.formats.scenes import MediaReading
from memeaudit.workflows.errors import NotFound
from memeaudit.workflows.workspace import Workspace

# Unrelated pictures seldom share this many keys.
LEAST_SHARED_KEYS = 4
_LARGEST = (1600, 3200)


class CopyDetector:
    """It remembers the pictures that it has lately opened, so make a new one for each slice of work."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._parts = lru_cache(maxsize=4)(self._reduced)
        self._keypoints = lru_cache(maxsize=32)(lambda sha256, at: Keypoints.of(self._parts(sha256)[at]))
        self._patch_keys = cache(lambda sha256, at: PatchKeys.of(self._parts(sha256)[at]))
        self._overlays = cache(self._overlay)
        self.new_hashes: dict[str, PictureHashes] = {}

    def hashes(self, meme: Meme) -> PictureHashes:
        """Those that it had to compute are in `new_hashes`, for the caller to store."""
        sha256 = meme.picture_sha256 or ""
        with self._workspace.read() as db:
            if found := self.new_hashes.get(sha256) or db.get(PictureHashes, sha256):
                return found
        parts = self._open(sha256)
        made = PictureHashes(
            sha256=sha256,
            patch_keys=b"".join(PatchKeys.of(part).to_bytes() for part in parts),
            pdq=b"".join(map(pdq.hashes_of, parts)),
        )
        if parts:
            self.new_hashes[sha256] = made
        return made

    def is_copy(self, meme: Meme, *, of: Meme) -> bool:
        if meme.repost_key == of.repost_key:  # They are decided together.
            return False
        same_caption = compare_captions(of.caption, meme.caption) == CaptionMatch.SAME
        if not (of.picture_sha256 and meme.picture_sha256):
            return same_caption and (of.picture_sha256, of.regions_sha256) == (meme.picture_sha256, meme.regions_sha256)
        words, has_no_print = self._print_of(of)
        # A caption that was typed beside a bare picture is the joke, and no pixel shows it.
        if has_no_print and of.caption.strip() and not same_caption:
            return False
        if meme.picture_sha256 == of.picture_sha256:
            return True
        return any(
            alterations.is_same_joke(found, words, self._print_of(meme)[0], mirrored=mirrored)
            for found, mirrored in self._overlays(of.picture_sha256, meme.picture_sha256)
        )

    def _print_of(self, meme: Meme) -> tuple[str, bool]:
        """The picture's words as far as they are known, and whether OCR has looked and found no print."""
        read = select(PictureReading.content, Picture.text_boxes).outerjoin_from(Picture, PictureReading)
        with self._workspace.read() as db:
            content, boxes = db.execute(read.where(Picture.sha256 == meme.picture_sha256)).first() or (None, None)
        return (content and MediaReading.from_dict(content).text) or meme.caption, boxes == []

    def _overlay(self, known: str, other: str) -> list[tuple[alterations.Alterations, bool]]:
        """For each way in which a picture of one post lies on a picture of the other."""
        ones, others = self._parts(known), self._parts(other)
        couples = list(np.ndindex(len(ones), len(others)))
        if len(couples) > 1:
            probes = [self._patch_keys(known, at).probes() for at in range(len(ones))]
            shared = {(a, b): len(probes[a] & self._patch_keys(other, b).index_keys()) for a, b in couples}
            couples = [couple for couple in couples if shared[couple] >= LEAST_SHARED_KEYS]
            couples = sorted(couples, key=shared.__getitem__, reverse=True)[: len(ones) + len(others)]
        return [
            (alterations.measure(ones[a], others[b], warp), bool(np.linalg.det(warp[:, :2]) < 0))
            for a, b in couples
            for warp in alignments(self._keypoints(known, a), self._keypoints(other, b))
        ]

    def _reduced(self, sha256: str) -> list[Image.Image]:
        parts = [part.convert("L") for part in self._open(sha256)]
        for part in parts:
            part.thumbnail(_LARGEST)
        return parts

    def _open(self, sha256: str) -> list[Image.Image]:
        """Nothing for a file that is missing or damaged, or that indexing has set aside, as it may end the process."""
        with self._workspace.read() as db:
            if not db.scalar(select(PictureFingerprint.sha256).where(PictureFingerprint.sha256 == sha256)):
                return []
        try:
            return [open_picture(file) for file in albums.unpack(self._workspace.pictures.get(sha256))]
        except InputError, NotFound:
            return []
