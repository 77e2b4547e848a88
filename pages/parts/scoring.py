"""Offering to score the labelled memes that a version has not scored."""

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.text import counted, plain
from memeaudit.workflows.background import jobs
from memeaudit.workflows.evaluation import measuring
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def offer_scoring(workspace: Workspace, user: Person, unscored: dict[str, list[int]], *, key: str) -> bool:
    """`unscored` holds memes' keys by version. True while the job that scores them runs."""
    asked = {
        name: keys for name, keys in unscored.items() if keys and versions.find(workspace, name).can(Ability.NEW_INPUTS)
    }
    state = f"{key}-scoring-{sorted(unscored)}"
    job = next(
        (job for job in jobs.recent(workspace, measuring.scores_job) if job.key == st.session_state.get(state)), None
    )
    if job and (done := follow_job(workspace, job.key)):
        for cause, count in (done.result or {})["not_scored"].items():
            st.warning(plain(f"{counted(count, 'meme')} got no score. {cause}"))
    if job and job.state in jobs.UNFINISHED:
        return True
    count = len({meme for keys in asked.values() for meme in keys})
    if count and st.button(f"Score {counted(count, 'more meme')}", key=f"{key}-score", icon=":material/play_arrow:"):
        st.session_state[state] = measuring.request_scores(workspace, user, asked)
        st.rerun()
    return False
