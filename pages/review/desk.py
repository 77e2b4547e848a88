"""The Review page: a few controls above the card, which then runs by itself in the browser."""

import json
from dataclasses import asdict

import streamlit as st

from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.filters import choose_memes
from memeaudit.pages.parts.session import current_user
from memeaudit.pages.review import demo_tour
from memeaudit.pages.review.sync import desk_name
from memeaudit.workflows import memes
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.review import queue
from memeaudit.workflows.review.queue import QueueChoice, QueueKind, QueueOrder
from memeaudit.workflows.rules import settings
from memeaudit.workflows.setup.demo import is_demo
from memeaudit.workflows.workspace import Workspace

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
    data = {
        "desk": desk_name(workspace, user),
        "choice": asdict(choice),
        "ruling": choice.kind == QueueKind.FOR_LEAD,
        "filtered": choice.filter != memes.MemeFilter(),
    }
    # As bytes, because Streamlit imports pandas to look at anything else, which holds up the first card.
    _desk(key="desk", data=json.dumps(data).encode())


def _controls(workspace: Workspace, user: Person) -> QueueChoice:
    kinds = [kind for kind in QueueKind if user.may(kind.permission)]
    with layout.row(key="desk-controls"):
        if is_demo(workspace):
            demo_tour.render()
        kind = layout.switch("Pile", kinds, default=QueueKind.QUEUE, key="pile", bind="query-params")
        order = st.selectbox(
            "Order",
            QueueOrder,
            key="order",
            bind="query-params",
            filter_mode=None,  # A box that can be typed in would keep the verdict keys.
            label_visibility="collapsed",
            width=200,
        )
        chosen = choose_memes(workspace, with_score=not settings.read(workspace).hides_scores_from(user))
        if QueueKind.FOR_LEAD in kinds and kind != QueueKind.FOR_LEAD:
            st.fragment(_count_for_lead, run_every=10)(workspace)
    return QueueChoice(kind, order, chosen)


def _count_for_lead(workspace: Workspace) -> None:
    if waiting := queue.count(workspace, current_user(), QueueKind.FOR_LEAD):
        st.badge(f"{waiting:,} for a lead", color="violet")
