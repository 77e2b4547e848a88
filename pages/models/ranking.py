"""Many versions in one table."""

import streamlit as st

from pages.models.choices import choose_memes, sentence, show_table
from pages.parts.filters import choose_labels
from pages.parts.layout import empty
from pages.parts.scoring import offer_scoring
from pages.parts.text import counted, plain
from workflows.permissions import Person
from workflows.retrain import ranking, shelf, wording
from workflows.workspace import Workspace


def render(workspace: Workspace, user: Person) -> None:
    others = [each["name"] for each in shelf.describe(workspace, user) if not (each["start_only"] or each["active"])]
    if not others:
        empty(user, "Nothing to rank yet", "Train a few families or variants. They are then ranked here in one table.")
        return
    versions, labels, *filters = st.columns([3, 1, 1, 1])
    names = versions.multiselect("Beside the active version", others, ranking.default_names(workspace, user))
    with labels:
        label_choice = choose_labels(workspace, user, key="ranking-labels")
    ground = ranking.ranked(workspace, user, names, choose_memes(workspace, *filters, **label_choice), **label_choice)
    unscored = {result.version.name: ground.unscored.get(result.version.name, []) for result in ground.results}
    with st.container():
        if offer_scoring(workspace, user, unscored, key="ranking"):
            return
    report = ranking.report(workspace, user, ground)
    if not report["n"]:
        st.caption(
            "A fair ranking needs labelled memes that none of these versions was trained on, scored by all. "
            + ("Score them with the button above." if ground.unscored else "Review more memes, or import a test set.")
        )
        return
    header, *rows = wording.ranking_table(report)
    show_table(rows, [sentence(title) for title in header])
    st.caption(
        f"Measured on {counted(report['n'], 'meme')} that none of these versions was trained on. Brackets hold 95% "
        "intervals. The best of many is partly lucky: prefer a version only if its difference stays above zero."
    )
    for caveat in wording.ranking_caveats(report):
        st.warning(plain(caveat), icon=":material/warning:")
