"""Memes whose scores a test chooses."""

from memeaudit.db.tables.versions import Prediction, VersionKind
from memeaudit.model.api.contract import Ability
from memeaudit.workflows.audit.study import Question, open_study
from memeaudit.workflows.models import versions
from tests.support import add_meme


def add_version(workspace, scores, name="given"):
    with workspace.write() as db:
        version = versions.add(
            db,
            workspace.owner,
            VersionKind.PREDICTIONS,
            folder=None,
            threshold=0.5,
            abilities=[Ability.SCORES],
            name=name,
        )
        db.add_all(
            Prediction(meme_key=key, revision=1, version_key=version.key, proba=proba) for key, proba in scores.items()
        )


def add_scored(workspace, memes):
    """`memes` holds (label, score) or (label, score, other columns). Returns their keys."""
    scores = {
        add_meme(workspace, label=label, **{"picture": None} | dict(*more)): score for label, score, *more in memes
    }
    add_version(workspace, scores)
    return list(scores)


def study_of(workspace, version="given", **question):
    return open_study(workspace, workspace.owner, Question(version, **question))
