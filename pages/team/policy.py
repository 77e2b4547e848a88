"""The Policy page: what counts as hate, and how the team reviews."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import plain, when
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import coverage, flags, policy, settings
from memeaudit.workflows.rules.settings import ReviewSettings
from memeaudit.workflows.workspace import Workspace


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
    with layout.form(f"policy-{latest.key}", f"Version {latest.key}"):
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


def _share_slider(label: str, share: float, about: str) -> float:
    return st.slider(label, 0, 100, round(100 * share), format="%d%%", help=about) / 100


def _rules(workspace: Workspace, user: Person) -> None:
    rules = settings.read(workspace)
    with layout.form("rules", "How the team reviews"):
        about = "Their verdicts measure agreement. Where they differ, a lead rules."
        overlap = _share_slider("Memes that several people decide", rules.overlap_share, about)
        people = st.number_input("People for each of those", 2, 20, rules.overlap_people)
        about = "They come as every fifth card, and show what the model misses. Counts for memes scored from now on."
        sample = _share_slider("Unflagged memes drawn at random", rules.sample_share, about)
        left, right = st.columns(2)
        lease = left.number_input("Lease, in idle minutes", 1, 1440, rules.lease_minutes)
        skip = right.number_input("Skip, in minutes", 1, 10080, rules.skip_minutes)
        blind = st.toggle("Blind mode for all moderators", rules.blind_moderators)
        st.caption("Flag a meme for a person when the score does not cover")
        ignored = flags.ignored_unread(workspace)
        wanted = {kind: st.checkbox(words.capitalize(), kind not in ignored) for kind, words in coverage.UNREAD.items()}
        if st.form_submit_button("Save"):
            flags.ignore_unread(workspace, user, [kind for kind in wanted if not wanted[kind]])
            settings.save(workspace, user, ReviewSettings(overlap, people, sample, lease, skip, blind))
            rerun_with("Saved.")
