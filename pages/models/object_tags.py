"""The team's vocabulary of object tags."""

import streamlit as st

from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import counted, plain
from workflows import entities
from workflows.permissions import Person
from workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    tags = entities.vocabulary(workspace)
    editing, about = st.columns([2, 3], gap="medium")
    with editing, st.form(f"object-tags-{hash(tags)}"), shown_errors():
        text = st.text_area(f"One tag a line, up to {entities.MOST_TAGS}", "\n".join(tags), height=340)
        with st.container(horizontal=True):
            saving = st.form_submit_button("Save the tags", type="primary")
            adding = st.form_submit_button("Add the built-in tags", disabled={*entities.DEFAULT_VOCABULARY} <= {*tags})
        if saving or adding:
            entries = [*text.splitlines(), *(entities.DEFAULT_VOCABULARY if adding else ())]
            rerun_with(f"Saved {counted(len(entities.save_vocabulary(workspace, user, entries)), 'tag')}.")
    with about:
        st.subheader("What to look for in a picture", anchor=False)
        st.write(
            "Name objects and symbols in plain English, such as *noose* or *burning cross*. A tag needs no examples: "
            "the picture encoder compares it with each picture. What it finds is shown on a meme's page, and is given "
            "to versions that you train with object tags on."
        )
        st.caption("Tags for kinds of people are refused. Nobody's ethnicity or religion can be told from their looks.")
        for name, trained in entities.trained_vocabularies(workspace).items():
            with st.expander(plain(f"{name} keeps the {counted(len(trained), 'tag')} that it was trained with")):
                st.text(", ".join(trained))
