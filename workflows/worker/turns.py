"""How the model's time is shared between the cards that people hold and the bulk of the work."""

import time

from memeaudit.workflows.pipeline import backlog, runner
from memeaudit.workflows.review import queue
from memeaudit.workflows.signals import matching
from memeaudit.workflows.workspace import Workspace

SLICE_SECONDS = 1.0
# So that a busy team does not hold up reported memes, nor all other work.
REPORTED_EVERY, MOST_CARDS_IN_A_ROW = 3, 24
# The back of a leased batch may change at the next decision, so it gives way sooner.
_BACK_CARDS_IN_A_ROW = 6


class Turns:
    """`cards_wait` is true while the worker is busy with held cards, to which other bulk work gives way too."""

    def __init__(self, workspace: Workspace, worker: str | None) -> None:
        self._workspace, self._worker = workspace, worker
        self._slice, self._cards_in_a_row, self._explanation_seconds = 1, 0, 0.0
        self.cards_wait = False

    def take(self) -> bool:
        """Do the most urgent piece of work. False if there was none."""
        self.cards_wait, took_a_card = True, False
        try:
            took_a_card = self._cards_in_a_row < MOST_CARDS_IN_A_ROW and self._take_a_card()
        finally:
            self.cards_wait = took_a_card
        if took_a_card:
            self._cards_in_a_row += 1
            return True
        # Other work may have been put off for the cards, so the worker looks again at once.
        after_cards, self._cards_in_a_row = self._cards_in_a_row > 0, 0
        return self._take_bulk() or after_cards

    def _take_a_card(self) -> bool:
        workspace, worker, turn = self._workspace, self._worker, self._cards_in_a_row + 1
        if turn % REPORTED_EVERY == 0 and backlog.score_reported(workspace, worker=worker):
            return True
        depths = [queue.KEPT, queue.BATCH_SIZE] if turn <= _BACK_CARDS_IN_A_ROW else [queue.KEPT]
        return any(
            backlog.score_card(workspace, depth=depth, worker=worker) or self._explain(depth) for depth in depths
        )

    def _explain(self, depth: int) -> bool:
        start, usual = time.monotonic(), self._explanation_seconds
        if done := backlog.explain_card(self._workspace, depth=depth, worker=self._worker, takes_seconds=usual):
            # A running mean, since one long caption says little about the next.
            self._explanation_seconds += (time.monotonic() - start - usual) / 4
        return done

    def _take_bulk(self) -> bool:
        workspace, worker = self._workspace, self._worker
        scored = self._score_slice() + backlog.read_slice(workspace, worker=worker)
        embedded = backlog.embed_slice(workspace, worker=worker)
        matched = matching.step(workspace)
        explained = not scored and backlog.explain_next(workspace, ahead=backlog.EXPLAINED_AHEAD, worker=worker)
        return bool(scored or embedded or matched or explained)

    def _score_slice(self) -> int:
        start = time.monotonic()
        if count := backlog.score_slice(self._workspace, limit=self._slice, worker=self._worker):
            fitting = int(count * SLICE_SECONDS / max(time.monotonic() - start, 1e-3))
            # It grows slowly, since a run of cached memes says little about the next.
            self._slice = max(1, min(fitting, self._slice + 1, runner.BATCH))
        return count
