"""What a researcher sees under a meme: the choice of method, each member's score, the checks, and tags."""

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.model.api.explanation import DEFAULT_METHOD, METHODS, methods_for
from memeaudit.pages import navigation
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.memes import show_caption, show_picture
from memeaudit.pages.parts.progress import explanation_of
from memeaudit.pages.parts.session import current_user, shown_errors
from memeaudit.pages.parts.text import plain
from memeaudit.workflows.audit import tags
from memeaudit.workflows.memes import MemeView
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_TAGS_OFFERED = 12
HOW_IT_WORKS = {
    "quick-occlusion": "Estimates what taking away each word and region would change, at a fraction of the cost.",
    "occlusion": "Takes away each word and region in turn, and scores the rest.",
    "integrated-gradients": "Adds up the gradients as the meme fades in from the baseline.",
    "shapley": "Adds words and regions in random orders, and averages what each brings. It is the slowest.",
}


def render(workspace: Workspace, user: Person, meme: MemeView) -> None:
    st.html(html.stylesheet("research"))
    with layout.row("Inspect"):
        about = {"meme": str(meme.key), "version": meme.version.name}
        if meme.version.can(Ability.NEW_INPUTS) and not meme.blind and not meme.quarantined:
            st.page_link(navigation.page("what-if"), label="What if…", icon=":material/science:", query_params=about)
    with st.container(horizontal=True, gap="medium"):
        method = _choose_method(meme) if meme.prediction and meme.version.can(Ability.NEW_INPUTS) else None
        if not meme.quarantined:
            _edit_tags(workspace, user, meme)
    if method:
        _show_explanation(workspace, user, meme, method)


def _edit_tags(workspace: Workspace, user: Person, meme: MemeView) -> None:
    given = tags.of(workspace, user, meme.key)
    # Not a multiselect, whose Enter takes an old tag in place of a new one that is a part of it.
    with st.form("new-tag", border=False, width=340), shown_errors():
        # A new key empties the field, so a refused name stays there to be mended.
        added = st.session_state.setdefault("tags-added", 0)
        with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
            name = st.text_input("New tag", placeholder="A cause, such as sarcasm", key=f"new-tag-{meme.key}-{added}")
            adding = st.form_submit_button("Add")
        if adding:
            tags.add(workspace, user, [meme.key], name)
            st.session_state["tags-added"] = added + 1
            st.rerun()
    if offered := sorted({*given, *tags.names(workspace, user)[:_TAGS_OFFERED]}):
        # The key follows the stored tags, so that the pills never show, or write back, an older state.
        key = f"tags-{meme.key}-{given}"
        st.pills(
            "Tags",
            offered,
            selection_mode="multi",
            default=given,
            format_func=plain,
            key=key,
            on_change=lambda: _store_tags(workspace, meme.key, given, st.session_state[key]),
        )


def _store_tags(workspace: Workspace, meme_key: int, before: list[str], after: list[str]) -> None:
    user = current_user()
    with shown_errors():
        for name in set(before) - set(after):
            tags.remove(workspace, user, name, meme_key=meme_key)
        for name in set(after) - set(before):
            tags.add(workspace, user, [meme_key], name)


def _choose_method(meme: MemeView) -> str:
    by_title = {METHODS[method]: method for method in methods_for(meme.version.abilities)}
    title = st.segmented_control(
        "Method", list(by_title), default=METHODS[DEFAULT_METHOD], required=True, key="method", bind="query-params"
    )
    return by_title[title]


def _show_explanation(workspace: Workspace, user: Person, meme: MemeView, method: str) -> None:
    st.caption(HOW_IT_WORKS.get(method, ""))
    explanation = meme.explanation if method == DEFAULT_METHOD else explanation_of(workspace, user, meme, method)
    if explanation is None:
        return
    if method != DEFAULT_METHOD:
        picture, words = st.columns(2, gap="medium")
        with picture:
            show_picture(meme, explanation=explanation, height=300)
        with words:
            show_caption(meme.caption, explanation)
    strongest = sorted(explanation["words"], key=lambda word: -abs(word["score"]))[:6]
    st.html(
        html.render("inspection.html", explanation=explanation, threshold=meme.version.threshold, strongest=strongest)
    )
