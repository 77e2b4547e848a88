"""The tab that finds memes by their words or by their meaning."""

from dataclasses import replace

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.progress import job_for
from memeaudit.pages.research.errors.url_state import bind_to_url, current_url
from memeaudit.pages.research.errors.widgets import show_memes
from memeaudit.workflows.audit import search
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.permissions import Person

SEARCH_MODES = {"words": "By words", "meaning": "By meaning"}
_PATIENCE_SECONDS = 1.5


def render(study: Study, user: Person) -> None:
    workspace, chosen = study.cases.workspace, study.question.chosen
    text, mode = current_url().text("find") or "", current_url().choice("way", list(SEARCH_MODES))
    with st.container(horizontal=True):
        st.text_input(
            "Search for",
            placeholder="Words or an id" if mode == "words" else "A description, such as a dog in a mask",
            label_visibility="collapsed",
            icon=":material/search:",
            **bind_to_url("find", text),
        )
        layout.switch("Way", SEARCH_MODES, **bind_to_url("way", mode))
    if not text.strip():
        layout.empty(
            user, "Search the chosen memes", "Words match captions and posts. Meaning also finds what a picture shows."
        )
        return
    if mode == "words":
        keys, names = search.by_words(workspace, user, replace(chosen, text=text)), {"find": text}
        title = "The newest with these words" if len(keys) == search.MOST_BY_WORDS else "With these words"
    elif job := job_for(
        workspace, ("meaning", text), lambda: search.request_meaning(workspace, user, text), patience=_PATIENCE_SECONDS
    ):
        keys, names = search.by_meaning(workspace, user, job.key, chosen), {"meaning": str(job.key)}
        title = "Nearest in meaning"
    else:
        return
    if not keys:
        layout.empty(user, "No meme found", "Try fewer words, or search by meaning once the memes are scored.")
        return
    places = [study.cases.place_of[key] for key in keys if key in study.cases.place_of]
    if places:
        st.caption(f"The version is wrong about {study.wrong[places].sum():,} of the {len(places):,} that are counted.")
    show_memes(study, user, title, keys, ("found.csv", names))
