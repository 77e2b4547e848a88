"""Many versions in one table."""

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.pages.models.choices import ask_meanings, choose_memes, show_caveats, show_table
from memeaudit.pages.parts.filters import choose_labels
from memeaudit.pages.parts.layout import empty
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.text import capitalised, counted
from memeaudit.workflows.evaluation import formatting, ranking
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    others = versions.names_with(workspace, Ability.SCORES, active_too=False)
    if not others:
        empty(user, "Nothing to rank yet", "Train a few families or variants. They are then ranked here in one table.")
        return
    picker, labels, *filters = st.columns([3, 1, 1, 1])
    names = picker.multiselect(
        "Beside the active version",
        others,
        ranking.default_names(workspace, user),
        key=f"ranked-{others}",
        persist_state="page",
    )
    with labels:
        label_choice = choose_labels(workspace, user, key="ranking-labels")
    chosen = choose_memes(workspace, *filters, **label_choice)
    ranked = ranking.ranked(workspace, user, names, chosen, **label_choice)
    unscored = {result.version.name: ranked.unscored.get(result.version.name, []) for result in ranked.results}
    with st.container():
        if offer_scoring(workspace, user, unscored, key="ranking"):
            return
    if (meanings := ask_meanings(ranked.results[0].meanings, key="ranking-meanings")) is None:
        return
    if meanings:
        ranked = ranking.ranked(workspace, user, names, chosen, meanings=meanings, **label_choice)
    report = ranking.report(workspace, user, ranked)
    if not report["n"]:
        st.caption(
            "A fair ranking needs labelled memes that none of these versions was trained on, scored by all. "
            + ("Score them with the button above." if ranked.unscored else "Review more memes, or import a test set.")
        )
        return
    header, *rows = formatting.ranking_table(report)
    show_table(rows, [capitalised(title) for title in header])
    st.caption(
        f"Measured on {counted(report['n'], 'meme')} that none of these versions was trained on. Brackets hold 95% "
        "intervals. The best of many is partly lucky: prefer a version only if its difference stays above zero."
    )
    show_caveats(formatting.ranking_caveats(report))
