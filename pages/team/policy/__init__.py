"""The Policy page: what counts as hate, and how the team reviews."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.team.policy import editions, review_rules
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Policy", "The definition stands beside every card, and each decision records the edition that it saw."
    )
    definition, rules = st.columns([3, 2], gap="medium")
    with definition:
        editions.render(workspace, user)
    with rules:
        review_rules.render(workspace, user)
