"""The Statements page: what the poster of a hateful meme is told."""

from dataclasses import asdict

import streamlit as st

from memeaudit.pages import navigation
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.export import statement_template, statements
from memeaudit.workflows.export.statement_template import ACTIONS, COUNTRIES, PLACEHOLDERS, SENTENCES, StatementTemplate
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Statements of reasons",
        "Each hateful verdict has a statement of reasons, which a platform reads through the API or from an export. "
        "Whether it meets your legal duties is for you to check.",
    )
    saved = statement_template.read(workspace)
    editing, previewing = st.columns(2, gap="medium")
    with editing, st.container(border=True):
        head = layout.row("Template")
        draft = _edit(saved)
    if draft != saved:
        head.badge("Not saved", color="orange")
    wanted = head.button("Save", type="primary")
    with previewing, st.container(border=True), shown_errors():
        with layout.row("Example"):
            st.page_link(navigation.page("export"), label="Export statements", query_params={"what": "statements"})
        _preview(workspace, draft)
        if wanted:
            statement_template.save(workspace, user, draft)
            rerun_with("Saved. Statements use it from now on.")


def _edit(saved: StatementTemplate) -> StatementTemplate:
    text_tab, sentences_tab, service_tab = st.tabs(["Text", "Sentences", "Your service"])
    with text_tab:
        text = st.text_area("Text for the poster", saved.text, height=330, label_visibility="collapsed")
        st.caption(" · ".join(f"`{{{name}}}` {meaning}" for name, meaning in PLACEHOLDERS.items()))
    with sentences_tab:
        st.caption("These fill `{facts}`, `{detection}` and `{decided_by}`. An empty one keeps its grey words.")
        sentences = {
            name: st.text_input(title, saved.sentences.get(name, ""), placeholder=default).strip()
            for name, (title, default) in SENTENCES.items()
        }
    with service_tab:
        action = st.selectbox(
            "What happens to a hateful post",
            list(ACTIONS),
            list(ACTIONS).index(saved.action),
            format_func=ACTIONS.__getitem__,
        )
        url = st.text_input("Your policy's address", saved.policy_url, placeholder="https://").strip()
        everywhere = "The whole European Economic Area"
        countries = st.multiselect("Where it applies", COUNTRIES, saved.countries, placeholder=everywhere)
        notices = st.toggle("Reports are notices under Article 16 of the DSA", saved.reports_are_notices)
    own = {name: words for name, words in sentences.items() if words}
    return StatementTemplate(text, own, action, url, countries, notices)


def _preview(workspace: Workspace, draft: StatementTemplate) -> None:
    draft.check()
    grounds = statements.example_grounds(workspace)
    poster, database = st.tabs(["For the poster", "For the EU's database"])
    poster.text(statements.text_for_poster(draft, grounds))
    for name, value in asdict(statements.transparency_record(draft, grounds)).items():
        if value:
            with database.container(gap=None):
                st.caption(plain(name))
                st.text(", ".join(value) if isinstance(value, list) else value)
