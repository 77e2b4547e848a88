"""The policy's editions, and a lead's draft of the next one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from uuid import uuid4

import streamlit as st

from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import plain, when
from memeaudit.pages.team.policy.question_editor import KINDS, edit_questions
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import policy, questions
from memeaudit.workflows.rules.questions import PolicyQuestion
from memeaudit.workflows.workspace import Workspace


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


def render(workspace: Workspace, user: Person) -> None:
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
                st.text(f"{question.title} {', '.join(map(str, question.values)) or KINDS[question.kind]}")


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
    asked = edit_questions(opened.questions, f"questions-{key}")
    return PolicyDraft(opened.base_key, definition, groups, attacks, asked)
