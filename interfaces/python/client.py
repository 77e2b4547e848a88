"""A workspace for scripts and notebooks, with data frames in and out. It acts as the workspace's owner."""

import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from memeaudit.formats.pictures import data_uri
from memeaudit.formats.tables.frames import write_frame
from memeaudit.interfaces.python.explanation import MemeExplanation
from memeaudit.interfaces.python.results import PaperResults
from memeaudit.model.api.explanation import DEFAULT_METHOD
from memeaudit.model.external.prompts import answered_proba
from memeaudit.workflows import memes
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.evaluation import comparison, measuring, reporting, results
from memeaudit.workflows.export.kinds import read_frame
from memeaudit.workflows.export.scope import ExportOptions
from memeaudit.workflows.ingest import ImportReport, import_path
from memeaudit.workflows.ingest.predictions import PredictionsReport, import_predictions
from memeaudit.workflows.models import functions
from memeaudit.workflows.pipeline import on_demand
from memeaudit.workflows.review import deciding, queue
from memeaudit.workflows.worker.catching_up import catch_up
from memeaudit.workflows.workspace import Workspace

Names = str | Sequence[str]


def _names(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class WorkspaceClient:
    """A meme is named by its id, or by `source:id` where several sources have that id.

    `labels` is "current", "imported" or the name of an imported column. `meaning` says which labels count, where they
    mean different things.
    """

    def __init__(self, folder: str | PathLike[str], *, create: bool = False) -> None:
        self._workspace = Workspace(Path(folder), create=create)
        self._user = self._workspace.owner

    def __repr__(self) -> str:
        return f"memeaudit.open({str(self._workspace.root)!r})"

    def table(self, what: str, *, source: Names = (), split: Names = (), **options: Any) -> pd.DataFrame:
        """Any export that is a table, with its columns. `options` are `labels`, `snapshot` and `version`."""
        return read_frame(self._workspace, self._user, what, ExportOptions(_names(source), _names(split), **options))

    def memes(self, *, source: Names = (), split: Names = (), labels: str = "current") -> pd.DataFrame:
        return self.table("memes", source=source, split=split, labels=labels)

    def predictions(self, version: str | None = None, *, source: Names = (), split: Names = ()) -> pd.DataFrame:
        return self.table("predictions", source=source, split=split, version=version)

    def decisions(self) -> pd.DataFrame:
        return self.table("decisions")

    def pairs(self) -> pd.DataFrame:
        return self.table("pairs")

    def queue(self, count: int = 10) -> pd.DataFrame:
        """The next undecided memes, best first. It leases none, and mixes in no random draws."""
        if count < 0:
            raise UserError("The count cannot be negative.")
        found = queue.peek(self._workspace, self._user, count)
        rows = [
            (
                meme.source,
                meme.id,
                meme.caption,
                meme.post,
                answered_proba(meme.score, meme.unread),
                meme.flagged,
            )
            for meme in found
        ]
        return pd.DataFrame(rows, columns=["source", "id", "text", "post", "proba", "flagged"])

    def add_memes(self, memes: pd.DataFrame | str | PathLike[str], **options: Any) -> ImportReport:
        """A path as `memeaudit import` takes, or a frame whose `img` holds paths, bytes or Pillow pictures.

        `options` are `source`, `split`, `update` and `measure_only`. The report names each row that was rejected.
        """
        if isinstance(memes, (str, PathLike)):
            return import_path(self._workspace, self._user, Path(memes), **options)
        with tempfile.TemporaryDirectory() as scratch:
            return import_path(
                self._workspace, self._user, write_frame(pd.DataFrame(memes), Path(scratch, "python")), **options
            )

    def add_predictions(self, scores: pd.DataFrame, name: str, **options: Any) -> PredictionsReport:
        """Make a version of another model's scores, from the columns `id` and `proba` or `label`. Others are kept.

        `options` are `source`, `threshold`, and `add`, which adds to the version of that name.
        """
        with tempfile.TemporaryDirectory() as scratch:
            file = write_frame(scores, Path(scratch, "predictions"))
            return import_predictions(self._workspace, self._user, file, name=name, **options)

    def add_function(self, target: str, name: str, **options: Any) -> None:
        """Make a version of FILE:FUNCTION. `options` are `interpreter`, `timeout` and `whole_text`."""
        if callable(target):
            raise UserError(
                "The function runs in a process of its own, so it must be in a file. "
                'Save it in one, and give its name as text, such as "my_model.py:predict".'
            )
        functions.add_function(self._workspace, self._user, target, name=name, **options)

    def decide(self, meme: str | int, verdict: str, *, note: str = "") -> None:
        """`verdict` is "hateful", "not_hateful", "other_violation" or "cannot_judge"."""
        known = [each.value for each in deciding.Verdict if each.value not in ("undo", "escalate")]
        if verdict not in known:
            raise UserError(f"There is no verdict {verdict!r}. Choose from {', '.join(known)}.")
        key, details = memes.resolve(self._workspace, str(meme)), deciding.Details(note=note)
        deciding.decide(self._workspace, self._user, key, deciding.Verdict(verdict), details=details)

    def catch_up(self) -> None:
        """Do the worker's reading, scoring and learning now."""
        catch_up(self._workspace)

    def explain(self, meme: str | int, *, version: str | None = None, method: str = DEFAULT_METHOD) -> MemeExplanation:
        key = memes.resolve(self._workspace, str(meme))
        content = on_demand.explain(self._workspace, self._user, key, version_name=version, method=method)
        view = memes.view(self._workspace, self._user, key)
        picture = view.picture and memes.picture_preview(self._workspace, view.picture.sha256, longest=640)
        return MemeExplanation(view.name, content, data_uri(*picture) if picture else None)

    def evaluate(
        self,
        version: str | None = None,
        *,
        source: Names = (),
        split: Names = (),
        labels: str = "current",
        meaning: Names = (),
    ) -> dict[str, Any]:
        """What `memeaudit evaluate --json` prints. It scores first where needed."""
        chosen = memes.MemeFilter(_names(source), _names(split))
        found = measuring.evaluate(
            self._workspace, self._user, version, chosen, labels=labels, meanings=_names(meaning)
        )
        return reporting.report(found)

    def compare(
        self,
        candidate: str,
        reference: str | None = None,
        *,
        source: Names = (),
        split: Names = (),
        labels: str = "current",
        meaning: Names = (),
    ) -> dict[str, Any]:
        """What `memeaudit models compare --json` prints. `reference` defaults to the active version."""
        chosen = memes.MemeFilter(_names(source), _names(split))
        found = comparison.compare(
            self._workspace, self._user, candidate, reference, chosen, labels=labels, meanings=_names(meaning)
        )
        return comparison.report(found)

    def results(
        self, versions: Names = (), *, source: Names = (), split: Names = (), labels: str = "current"
    ) -> PaperResults:
        """Versions by data set, as `memeaudit models results` gives them. It scores first where needed."""
        chosen = memes.MemeFilter(_names(source), _names(split))
        return PaperResults(results.tabulate(self._workspace, self._user, _names(versions), chosen, labels=labels))
