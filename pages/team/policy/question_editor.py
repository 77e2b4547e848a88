"""The fields of a policy's own questions."""

from uuid import uuid4

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.workflows.rules import questions
from memeaudit.workflows.rules.questions import PolicyQuestion, QuestionKind, Required

KINDS = {
    QuestionKind.CHOICE: "One choice",
    QuestionKind.CHOICES: "Several choices",
    QuestionKind.RATING: "A rating",
    QuestionKind.TEXT: "Free text",
}
_REQUIRED = {Required.NEVER: "No", Required.IF_HATEFUL: "If hateful", Required.ALWAYS: "Yes"}


def edit_questions(opened: list[PolicyQuestion], name: str) -> list[PolicyQuestion]:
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
        kind = _select("Answer", KINDS, question.kind, key)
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
