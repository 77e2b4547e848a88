"""The Policy page: what counts as hate, and how the team reviews."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import uuid4

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import plain, when
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import coverage, flags, policy, questions, settings
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind, Required
from memeaudit.workflows.rules.settings import ReviewSettings
from memeaudit.workflows.workspace import Workspace

_KINDS = {
    QuestionKind.CHOICE: "One choice",
    QuestionKind.CHOICES: "Several choices",
    QuestionKind.RATING: "A rating",
    QuestionKind.TEXT: "Free text",
}
_REQUIRED = {Required.NEVER: "No", Required.IF_HATEFUL: "If hateful", Required.ALWAYS: "Yes"}


def render(workspace: Workspace, user: Person) -> None:
    layout.heading(
        "Policy", "The definition stands beside every card, and each decision records the edition that it saw."
    )
    definition, rules = st.columns([3, 2], gap="medium")
    with definition:
        _definition(workspace, user)
    with rules:
        _rules(workspace, user)


@dataclass(frozen=True)
class PolicyDraft:
    """What the fields hold. `base_key` is the edition that it began from."""

    base_key: int
    definition: str
    groups: str
    attacks: str
    questions: list[PolicyQuestion]

    @staticmethod
    def of(edition: policy.Policy) -> PolicyDraft:
        groups, attacks = "\n".join(edition.groups), "\n".join(edition.attacks)
        return PolicyDraft(edition.key, edition.definition, groups, attacks, questions.asked_by(edition))


@st.cache_resource
def _unpublished(holder: str) -> dict[int, PolicyDraft]:
    """A workspace's drafts by person, since Streamlit forgets the fields at a reload, or when the page is left."""
    return {}


def _definition(workspace: Workspace, user: Person) -> None:
    versions, kept, state = policy.history(workspace), _unpublished(workspace.holder), st.session_state
    latest, publisher = versions[0]
    if state.pop("start-afresh", False):
        kept.pop(user.key, None)
        state.pop("policy-fields", None)
    if f"definition-{state.get('policy-fields')}" not in state:
        state["policy-fields"] = uuid4().hex
        state["policy-opened"] = state["policy-seen"] = kept.get(user.key) or PolicyDraft.of(latest)
    base = next((each for each, _ in versions if each.key == state["policy-opened"].base_key), latest)

    def keep(draft: PolicyDraft) -> None:
        if draft != state["policy-seen"]:  # Otherwise an idle tab would overwrite the draft of another.
            state["policy-seen"] = kept[user.key] = draft
            if draft == PolicyDraft.of(base):
                del kept[user.key]

    # No form, as a question's fields follow its kind.
    with st.container(border=True), shown_errors():
        heading = st.container()
        keep(draft := _fields(state["policy-opened"], state["policy-fields"], keep))
        edited = draft != PolicyDraft.of(base)
        heading.subheader(f"Edition {base.key}{', with unpublished changes' if edited else ''}", anchor=False)
        if base is not latest:
            st.warning(
                plain(f"Since you began this draft, {publisher} published edition {latest.key}, which is shown below. ")
                + "Your draft is not published, and lacks the changes of that edition."
            )
        with st.container(horizontal=True):
            # The key drops a click that was made before the person knew of the latest edition.
            title = "Publish a new edition" if base is latest else "Publish my draft anyway"
            wanted = st.button(title, type="primary", key=f"publish-{latest.key}")
            if edited or base is not latest:
                st.button("Drop my draft", on_click=_start_afresh)
        if wanted:
            groups, attacks = draft.groups.splitlines(), draft.attacks.splitlines()
            new = policy.publish(
                workspace, user, draft.definition, groups=groups, attacks=attacks, questions=draft.questions
            )
            _start_afresh()
            rerun_with("Nothing has changed." if new.key == latest.key else f"Published edition {new.key}.")
    for earlier, author in versions[base is latest :]:
        title = plain(f"Edition {earlier.key}, by {author}, {when(earlier.created_at)}")
        with st.expander(title, expanded=earlier is latest):
            st.text(earlier.definition)
            st.text(f"Groups: {', '.join(earlier.groups)}\nKinds of attack: {', '.join(earlier.attacks)}")
            for question in questions.asked_by(earlier):
                st.text(f"{question.title} {', '.join(map(str, question.values)) or _KINDS[question.kind]}")


def _start_afresh() -> None:
    st.session_state["start-afresh"] = True


def _fields(opened: PolicyDraft, key: str, keep: Callable[[PolicyDraft], None]) -> PolicyDraft:
    def text_area(label: str, name: str) -> str:
        # A click on another page ends the run before it gets here, so only a callback sees the last change.
        def changed() -> None:
            keep(replace(st.session_state["policy-seen"], **{name: st.session_state[f"{name}-{key}"]}))

        return st.text_area(label, getattr(opened, name), 210, key=f"{name}-{key}", on_change=changed)

    definition = text_area("Definition", "definition")
    left, right = st.columns(2)
    with left:
        groups = text_area("Groups, one a line", "groups")
    with right:
        attacks = text_area("Kinds of attack, one a line", "attacks")
    return PolicyDraft(opened.base_key, definition, groups, attacks, _questions(opened.questions, f"questions-{key}"))


def _questions(opened: list[PolicyQuestion], name: str) -> list[PolicyQuestion]:
    st.subheader("Questions", anchor=False)
    st.caption("Moderators answer them beside the verdict. The answers are exported, and count in agreement.")
    st.session_state.setdefault(name, {uuid4().hex: each for each in opened})
    listed: dict[str, PolicyQuestion] = st.session_state[name]
    edited: dict[str, PolicyQuestion | None] = {}
    # One container for all, so that a rerun moves no field under the person's hands.
    with st.container():
        for number, (key, question) in enumerate(listed.items(), 1):
            with st.container(border=True, gap="xsmall", key=f"question-{key}"):
                edited[key] = _edit_question(key, question, number)
    st.button(
        "Add a question",
        icon=":material/add:",
        key=f"{name}-add",
        disabled=len(listed) >= questions.MOST_QUESTIONS,
        on_click=lambda: listed.update({uuid4().hex: PolicyQuestion("", QuestionKind.CHOICE)}),
    )
    if None in edited.values():
        st.session_state[name] = {key: question for key, question in listed.items() if edited[key]}
        st.rerun()
    return list(filter(None, edited.values()))


def _edit_question(key: str, question: PolicyQuestion, number: int) -> PolicyQuestion | None:
    """None once it is removed."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        title = st.text_input(f"Question {number}", question.title, questions.LONGEST_TITLE, key=f"title-{key}")
        kind = _select("Answer", _KINDS, question.kind, key)
        required = _select("Required", _REQUIRED, question.required, key)
        if layout.destructive_button("Remove", action="remove-question", target=key, type="tertiary"):
            return None
    options, highest = question.options, question.highest
    if kind == QuestionKind.RATING:
        highest = st.number_input("From 1 to", 2, questions.MOST_OPTIONS, highest, key=f"highest-{key}", width=150)
    elif kind != QuestionKind.TEXT:
        options = st.text_area("Options, one a line", "\n".join(options), "content", key=f"options-{key}").splitlines()
    return PolicyQuestion(title, kind, options, highest, required)


def _select[T](label: str, titles: dict[T, str], chosen: T, key: str) -> T:
    index = list(titles).index(chosen)
    return st.selectbox(label, list(titles), index, titles.__getitem__, key=f"{label}-{key}", width=150)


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
        if st.form_submit_button("Save these rules"):
            flags.ignore_unread(workspace, user, [kind for kind in wanted if not wanted[kind]])
            settings.save(workspace, user, ReviewSettings(overlap, people, sample, lease, skip, blind))
            rerun_with("Saved the rules of review.")
