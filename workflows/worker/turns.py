"""How the model's time is shared between the cards that people hold and the bulk of the work."""

import time

from memeaudit.workflows.pipeline import backlog, runner
from memeaudit.workflows.signals import matching
from memeaudit.workflows.workspace import Workspace

SLICE_SECONDS = 1.0
# So that a busy team does not hold up the scoring of new and reported memes.
MOST_CARDS_IN_A_ROW = 4
# A card that takes longer has failed, or is a very long one.
_CARD_SECONDS = 5


class Turns:
    def __init__(self, workspace: Workspace, worker: str | None) -> None:
        self._workspace, self._worker = workspace, worker
        self._slice, self._cards_in_a_row, self._explanation_seconds = 1, 0, 0.0
        self._last_card = 0.0

    @property
    def cards_wait(self) -> bool:
        """Whether the worker is busy with held cards, to which other bulk work gives way too."""
        return 0 < self._cards_in_a_row < MOST_CARDS_IN_A_ROW and time.monotonic() - self._last_card < _CARD_SECONDS

    def take(self) -> bool:
        """Do the most urgent piece of work. False if there was none."""
        if self._cards_in_a_row < MOST_CARDS_IN_A_ROW and (self._score(held_only=True) or self._explain(ahead=0)):
            self._cards_in_a_row, self._last_card = self._cards_in_a_row + 1, time.monotonic()
            return True
        # Other work may have been put off for the cards, so the worker looks again at once.
        after_cards, self._cards_in_a_row = self._cards_in_a_row > 0, 0
        scored = self._score() + backlog.read_slice(self._workspace, worker=self._worker)
        embedded = backlog.embed_slice(self._workspace, worker=self._worker)
        matched = matching.step(self._workspace)
        return bool(scored or after_cards or self._explain(ahead=backlog.EXPLAINED_AHEAD) or embedded or matched)

    def _score(self, *, held_only: bool = False) -> int:
        start = time.monotonic()
        if count := backlog.score_slice(self._workspace, limit=self._slice, worker=self._worker, held_only=held_only):
            fitting = int(count * SLICE_SECONDS / max(time.monotonic() - start, 1e-3))
            # It grows slowly, since a run of cached memes says little about the next.
            self._slice = max(1, min(fitting, self._slice + 1, runner.BATCH))
        return count

    def _explain(self, *, ahead: int) -> bool:
        start = time.monotonic()
        if done := backlog.explain_next(
            self._workspace, ahead=ahead, worker=self._worker, takes_seconds=self._explanation_seconds
        ):
            self._explanation_seconds = time.monotonic() - start
        return done
