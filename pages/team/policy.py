"""The Policy page: what counts as hate, and how the team reviews."""

import streamlit as st

from pages.parts import layout
from pages.parts.session import rerun_with, shown_errors
from pages.parts.text import plain, when
from workflows.permissions import Person
from workflows.review import policy, settings
from workflows.review.settings import ReviewSettings
from workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Policy", "The definition stands beside every card, and each decision records the version that it saw."
    )
    definition, rules = st.columns([3, 2], gap="medium")
    with definition:
        _definition(workspace, user)
    with rules:
        _rules(workspace, user)


def _definition(workspace: Workspace, user: Person) -> None:
    versions = policy.history(workspace)
    latest = versions[0][0]
    with st.form(f"policy-{latest.key}"), shown_errors():
        st.subheader(f"Version {latest.key}", anchor=False)
        text = st.text_area("Definition", latest.definition, height=200)
        left, right = st.columns(2)
        groups = left.text_area("Groups, one a line", "\n".join(latest.groups), height=200)
        attacks = right.text_area("Kinds of attack, one a line", "\n".join(latest.attacks), height=200)
        if st.form_submit_button("Publish a new version", type="primary"):
            new = policy.publish(workspace, user, text, groups=groups.splitlines(), attacks=attacks.splitlines())
            rerun_with("Nothing has changed." if new.key == latest.key else f"Published version {new.key}.")
    for earlier, author in versions[1:]:
        with st.expander(plain(f"Version {earlier.key}, by {author}, {when(earlier.created_at)}")):
            st.text(earlier.definition)
            st.text(f"Groups: {', '.join(earlier.groups)}\nKinds of attack: {', '.join(earlier.attacks)}")


def _rules(workspace: Workspace, user: Person) -> None:
    rules = settings.read(workspace)
    with st.form("rules"), shown_errors():
        st.subheader("How the team reviews", anchor=False)
        overlap = st.slider(
            "Memes that several people decide",
            0,
            100,
            round(100 * rules.overlap_share),
            format="%d%%",
            help="Their verdicts measure agreement. Where they differ, a lead rules.",
        )
        people = st.number_input("People for each of those", 2, 20, rules.overlap_people)
        sample = st.slider(
            "Unflagged memes drawn at random",
            0,
            100,
            round(100 * rules.sample_share),
            format="%d%%",
            help="They come as every fifth card, and show what the model misses. Counts for memes scored from now on.",
        )
        left, right = st.columns(2)
        lease = left.number_input("Lease, in idle minutes", 1, 1440, rules.lease_minutes)
        skip = right.number_input("Skip, in minutes", 1, 10080, rules.skip_minutes)
        blind = st.toggle("Blind mode for all moderators", rules.blind_moderators)
        if st.form_submit_button("Save"):
            settings.save(workspace, user, ReviewSettings(overlap / 100, people, sample / 100, lease, skip, blind))
            rerun_with("Saved.")
