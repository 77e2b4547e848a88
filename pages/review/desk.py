"""The Review page: a few controls above the card, which then runs by itself in the browser."""

import json
from dataclasses import asdict

import streamlit as st

from pages.parts import html, layout
from pages.parts.filters import choose_memes
from pages.parts.session import current_user
from pages.review.sync import desk_name
from workflows import memes
from workflows.permissions import Person
from workflows.review import queue, settings
from workflows.review.queue import Choice, Order, Pile
from workflows.workspace import Workspace

_desk = st.components.v2.component(
    "review_desk",
    html=html.render("desk.html"),
    css=html.asset("styles/desk.css"),
    js=html.asset("desk.js"),
    isolate_styles=False,
)


def render(workspace: Workspace, user: Person) -> None:
    if not memes.any_exist(workspace):
        layout.no_memes(user)
        return
    choice = _controls(workspace, user)
    data = {"desk": desk_name(workspace, user), "choice": asdict(choice), "ruling": choice.pile == Pile.FOR_LEAD}
    # As bytes, because Streamlit imports pandas to look at anything else, which holds up the first card.
    _desk(key="desk", data=json.dumps(data).encode())


def _controls(workspace: Workspace, user: Person) -> Choice:
    piles = [pile for pile in Pile if user.may(pile.permission)]
    with st.container(horizontal=True, vertical_alignment="center", key="desk-controls"):
        pile = st.segmented_control(
            "Pile",
            piles,
            default=Pile.QUEUE,
            required=True,
            key="pile",
            bind="query-params",
            label_visibility="collapsed",
        )
        order = st.selectbox("Order", Order, key="order", bind="query-params", label_visibility="collapsed", width=200)
        chosen = choose_memes(workspace, with_score=not settings.read(workspace).hides_scores_from(user))
        if Pile.FOR_LEAD in piles and pile != Pile.FOR_LEAD:
            st.fragment(_count_for_lead, run_every=10)(workspace)
    return Choice(pile, order, chosen)


def _count_for_lead(workspace: Workspace) -> None:
    if waiting := queue.count(workspace, current_user(), Pile.FOR_LEAD):
        st.badge(f"{waiting:,} for a lead", color="violet")
