"""Telling a row that repeats an earlier one from another meme under the same id."""

import hashlib

from memeaudit.formats.datasets.records import MemeRecord
from memeaudit.formats.errors import InputError


class SeenIds:
    """Where each id first came, and a digest of what it stood for."""

    def __init__(self) -> None:
        self._first: dict[tuple[str | None, str], tuple[bytes, int | None, str, str]] = {}

    def has(self, meme_id: str) -> bool:
        return (None, meme_id) in self._first

    def forget(self, record: MemeRecord) -> None:
        self._first.pop((record.source, record.id), None)

    def differs(self, record: MemeRecord) -> bool:
        return self.has(record.id) and self._first[None, record.id][0] != self._digest(record)

    def add(self, record: MemeRecord, file: str, place: str) -> bool:
        """Whether it repeats an earlier row, as a meme in two splits does. Another meme with that id is refused."""
        mine = (self._digest(record), record.label, file, place)
        first = self._first.setdefault((record.source, record.id), mine)
        if first[0] != mine[0] or {first[1], mine[1]} == {0, 1}:
            where = first[3] if first[2] == file else f"{first[2]}, {first[3]}"
            what = "label" if first[0] == mine[0] else "caption or picture"
            raise InputError(f"The id {record.id} is already used on {where}, with another {what}.")
        if first[1] is None:  # A third row must agree with this one's label.
            self._first[record.source, record.id] = mine if record.label is not None else first
        return first is not mine

    @staticmethod
    def _digest(record: MemeRecord) -> bytes:
        content = f"{record.caption or ''}\0{record.post}\0{len(record.picture or b'')}\0{record.picture_name}"
        return hashlib.blake2b(content.encode(errors="replace"), digest_size=8).digest()
