"""The Errors page: where a version goes wrong, on any set of memes."""

from collections.abc import Callable, Sequence

import streamlit as st

from memeaudit.model.api.contract import Ability
from memeaudit.model.language.detection import language_name
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.filters import ABOUT_LABEL_SETS, label_titles, meaning_pills
from memeaudit.pages.parts.scoring import offer_scoring
from memeaudit.pages.parts.session import shown_errors
from memeaudit.pages.parts.text import counted, plain
from memeaudit.pages.research.errors import audit_report, comparison, data_faults, overview, patterns, search
from memeaudit.pages.research.errors.url_state import FOCUS_PARAMS, bind_to_url, current_url, open_gallery
from memeaudit.workflows import memes
from memeaudit.workflows.audit.study import Question, Study, Training, open_study
from memeaudit.workflows.datasets.meanings import list_meanings
from memeaudit.workflows.models import versions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

TABS = {
    "Overview": overview.render,
    "Slices": patterns.render_slices,
    "Words": patterns.render_words,
    "Two versions": comparison.render,
    "Label errors": data_faults.render_labels,
    "Repeats": data_faults.render_repeats,
    "Search": search.render,
    "Tags": patterns.render_tags,
}
_WITHOUT_LABELS = ("Repeats", "Search")
_TRAINING = {Training.OUT_OF_FOLD: "Out of fold", Training.LEFT_OUT: "Left out", Training.AS_SCORED: "As scored"}


def render(workspace: Workspace, user: Person) -> None:
    st.html(html.stylesheet("research"))
    title = layout.row()
    title.title("Errors", anchor=False, width="content")
    if not memes.any_exist(workspace):
        layout.no_memes(user)
        return
    if user.blind:
        layout.empty(user, "Blind mode is on", "Errors show scores and labels. Turn it off first.", go_to="preferences")
        return
    question = current_url().question
    _choose(workspace, user, question)
    study = open_study(workspace, user, question, checked=False)
    meanings = study.cases.evaluated.meanings
    if meanings.question or question.meanings:
        offered = sorted({*list_meanings(workspace), *question.meanings})
        meaning_pills("Count the labels that mean", offered, **bind_to_url("meant", list(set(question.meanings))))
    if meanings.question:
        st.info(plain(meanings.question), icon=":material/info:")
        return
    with title:
        about = f"{counted(len(study.cases.keys), 'labelled meme')}, {study.cases.hateful.sum():,} hateful."
        st.caption(plain(" ".join([about, *study.caveats])), width="stretch")
        audit_report.offer_report(workspace, user, question)
    unscored = study.cases.evaluated.unscored
    # The few that happen to be scored are no fair sample. Of imported scores, though, there will be no more.
    enough = len(study.cases.keys) > (len(unscored) if study.version.can(Ability.NEW_INPUTS) else 0)
    with st.container():
        offer_scoring(workspace, user, {study.version.name: unscored}, key="errors")

    tabs = st.tabs(list(TABS), key="tab", bind="query-params", on_change=open_gallery, args=({},))
    for tab, (name, show) in zip(tabs, TABS.items(), strict=True):
        if tab.open:
            with tab, shown_errors():
                (show if enough or name in _WITHOUT_LABELS else _nothing_to_count)(study, user)


def _choose(workspace: Workspace, user: Person, question: Question) -> None:
    version = versions.find(workspace, question.version)
    st.session_state["errors-shown-version"] = version.name
    # A name from a link that this workspace lacks stays in its box, where it can be changed.
    label_sets = label_titles(workspace, user)
    label_sets.setdefault(question.labels, question.labels)
    filters: list[tuple[str, Sequence[str], Sequence[str], Callable[[str], str]]] = [
        ("source", memes.source_names(workspace), question.sources, str),
        ("split", memes.split_names(workspace), question.splits, str),
    ]
    if len(languages := memes.language_codes(workspace)) > 1 or question.languages:
        filters.append(("language", languages, question.languages, language_name))
    widths = [2, 2.4, *[6.6 / len(filters)] * len(filters), 2.2, 3.6]
    columns = st.container(key="errors-choices").columns(widths, vertical_alignment="top")
    columns[0].selectbox(
        "Version",
        [each.name for each in versions.list_versions(workspace)],
        **bind_to_url("version", version.name, clearing=("threshold", *FOCUS_PARAMS)),
    )
    columns[1].selectbox(
        "Labels",
        list(label_sets),
        format_func=label_sets.__getitem__,
        help=ABOUT_LABEL_SETS,
        **bind_to_url("labels", question.labels),
    )
    for column, (name, known, chosen, title) in zip(columns[2:-2], filters, strict=True):
        binding = bind_to_url(name, list(dict.fromkeys(chosen)))
        column.multiselect(name.title(), sorted({*known, *chosen}), format_func=title, placeholder="All", **binding)
    columns[-2].selectbox(
        "Training memes",
        list(Training),
        format_func=_TRAINING.__getitem__,
        help="A version's scores of the memes that it was trained on flatter it. Out of fold uses only the members "
        "that did not see the meme, and leaves it out if there are none. "
        "Left out also drops the test memes that repeat them.",
        **bind_to_url("training", question.training),
    )
    threshold = version.threshold if question.threshold is None else question.threshold
    columns[-1].slider(
        f"Threshold (its own is {version.threshold:.3f})",
        0.0,
        1.0,
        step=0.005,
        format="%.3f",
        **bind_to_url("threshold", threshold),
    )


def _nothing_to_count(study: Study, user: Person) -> None:
    if study.cases.evaluated.unscored:
        layout.empty(
            user, "Too few of these memes are scored", "Score them with the button above, or choose another version."
        )
    elif study.cases.left_out:
        advice = "Choose other memes, or set “Training memes” to “As scored”."
        layout.empty(user, "The version was trained on all of these memes", advice)
    else:
        layout.empty(user, "No labelled memes here", "Review some, import labels or widen the filter.", go_to="review")
