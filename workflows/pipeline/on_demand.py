"""Explanations that somebody asks for."""

import sys
import time
from typing import Any

from memeaudit.db.tables.versions import Explanation
from memeaudit.model.api.explanation import DEFAULT_METHOD
from memeaudit.workflows import memes
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import UserError
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.pipeline import claims, explaining, runner
from memeaudit.workflows.workspace import Workspace


def explain(
    workspace: Workspace, user: Person, meme_key: int, *, version_name: str | None = None, method: str = DEFAULT_METHOD
) -> dict[str, Any]:
    """The explanation of a meme's prediction. Only the default method's is stored. This may import torch."""
    # A running worker has loaded the encoders, which would take this process ten seconds.
    if "torch" not in sys.modules and claims.living_workers(workspace):
        key = request(workspace, user, meme_key, version_name=version_name, method=method)
        while (job := jobs.get(workspace, key)).state in jobs.UNFINISHED and claims.living_workers(workspace):
            time.sleep(0.05)
        if job.result:
            return job.result
    return _explain_here(workspace, user, meme_key, version_name, method)


def _explain_here(
    workspace: Workspace, user: Person, meme_key: int, version_name: str | None, method: str
) -> dict[str, Any]:
    with workspace.read() as db:
        version = versions.named(db, version_name)
        meme = memes.get(db, user, meme_key)
        stored = db.get(Explanation, (meme.key, meme.revision, version.key))
    if method == DEFAULT_METHOD and stored and stored.content:
        return stored.content
    if method == DEFAULT_METHOD and not version.is_metered:
        if isinstance(result := runner.explain_meme(workspace, version, meme), str):
            raise UserError(result)
        return result
    meme, content = runner.input_with_boxes(workspace, meme.key)
    result = explaining.attribute(workspace, version, content, method=method, asked=True)
    if method == DEFAULT_METHOD:
        runner.score_missing(workspace, version, [meme.key])
        with workspace.write() as db:
            explaining.store(db, version, meme, result)
    return result


def explain_job(context: jobs.JobContext, meme_key: int, version_name: str | None, method: str) -> dict[str, Any]:
    return _explain_here(context.workspace, context.user, meme_key, version_name, method)


def request(
    workspace: Workspace, user: Person, meme_key: int, *, version_name: str | None = None, method: str = DEFAULT_METHOD
) -> int:
    """Have the worker explain a meme next. Returns the key of the job, whose result is the explanation."""
    asked: dict[str, Any] = {"meme_key": meme_key, "version_name": version_name, "method": method}
    return jobs.submit(workspace, user, explain_job, title="Explaining", **asked)
