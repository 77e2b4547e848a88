"""The form for how the team reviews: overlap, sampling, leases and blind mode."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import coverage, flags, settings
from memeaudit.workflows.rules.settings import ReviewSettings
from memeaudit.workflows.workspace import Workspace


def _share_slider(label: str, share: float, about: str) -> float:
    return st.slider(label, 0, 100, round(100 * share), format="%d%%", help=about) / 100


def render(workspace: Workspace, user: Person) -> None:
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
        if st.form_submit_button("Save these rules"):
            flags.ignore_unread(workspace, user, [kind for kind in wanted if not wanted[kind]])
            settings.save(workspace, user, ReviewSettings(overlap, people, sample, lease, skip, blind))
            rerun_with("Saved the rules of review.")
