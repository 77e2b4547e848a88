"""For admins: vision-language models on servers, and the second opinion. No code can be added here."""

from dataclasses import replace

import streamlit as st

from memeaudit.pages.models.choices import show_table
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import rerun_with, shown_errors
from memeaudit.pages.parts.text import LABELS, plain
from memeaudit.workflows.evaluation.prompt_trials import PromptTrial, try_prompt
from memeaudit.workflows.models import servers
from memeaudit.workflows.models.servers import ServerLimits, ServerSpec, ServerState
from memeaudit.workflows.permissions import Permission, Person
from memeaudit.workflows.second_opinion import choice, viewing
from memeaudit.workflows.workspace import Workspace

_URL, _MODEL, _PROMPT, _TRIAL = "server-url", "server-model", "server-prompt", "server-trial"
_LONGEST_CAPTION = 80


def render(workspace: Workspace, user: Person) -> None:
    if not user.may(Permission.ADMINISTER):
        layout.empty(user, "For admins", "A server is sent the team's memes, so only an admin can add one.")
        return
    listing, adding = st.columns(2, gap="medium")
    with listing:
        none = ("No server yet", "Ollama, llama.cpp, vLLM or a hosted model can judge memes by your team's policy.")
        layout.listing(workspace, user, "Servers", servers.list_servers(workspace, user), _server, if_empty=none)
        with st.container(border=True), shown_errors():
            _second_opinion(workspace, user)
    with adding, st.container(border=True), shown_errors():
        _add(workspace, user)
    adding.caption("Add a Python function on the command line: `memeaudit models add NAME --python FILE:FUNCTION`.")


def _server(workspace: Workspace, user: Person, server: ServerState) -> None:
    spec, name = server.spec, server.versions[0]
    with layout.row():
        with st.container(gap=None):
            st.text(f"{spec.model} at {spec.url}")
            spent = f"{server.requests_today:,} of {server.limits.per_day:,} requests today"
            st.caption(plain(f"{', '.join(server.versions)} · {spent}"))
        st.badge("Approved" if server.approved else "Sends nothing", color="green" if server.approved else "orange")
    with layout.row():
        st.button("Edit the prompt", key=f"edit-{name}", on_click=_edit, args=(spec,))
        with st.popover("Limits and key" if server.approved else "Approve"), shown_errors():
            _agree(workspace, user, spec, key=f"listed-{name}")
        if server.approved and st.button("Stop sending", key=f"stop-{name}"):
            servers.stop_sending(workspace, user, spec)
            rerun_with(f"Nothing more is sent to {spec.url}.")


def _edit(spec: ServerSpec) -> None:
    st.session_state.update({_URL: spec.url, _MODEL: spec.model, _PROMPT: spec.prompt})


def _agree(workspace: Workspace, user: Person, spec: ServerSpec, *, key: str) -> None:
    secret = st.text_input("Key, if it needs a new one", type="password", autocomplete="off", key=f"{key}-key")
    usual, (first, second, third) = servers.limits_of(workspace, spec), st.columns(3)
    limits: ServerLimits = replace(
        usual,
        per_minute=first.number_input("Requests a minute", 1, value=usual.per_minute, key=f"{key}-minute"),
        per_day=second.number_input("Requests a day", 1, value=usual.per_day, key=f"{key}-day"),
        at_once=third.number_input("At once", 1, value=usual.at_once, key=f"{key}-once"),
    )
    st.info(plain(servers.disclosure(spec, limits)), icon=":material/outbound:")
    if st.button("Agree and connect", type="primary", key=f"{key}-agree"):
        with st.spinner("Trying the server on a blank picture"):
            servers.approve(workspace, user, spec, limits, key=secret)
        rerun_with(f"{spec.model} answers.")


def _add(workspace: Workspace, user: Person) -> None:
    st.subheader("Add a model", anchor=False)
    left, right = st.columns([3, 2])
    url = left.text_input("Address", placeholder="http://localhost:11434/v1", key=_URL, persist_state="session")
    model = right.text_input("Model", placeholder="gemma3", key=_MODEL, persist_state="session")
    if not (url and model):
        st.caption("Name an OpenAI-compatible server and a model that sees pictures. Nothing is sent until you agree.")
        return
    spec = servers.checked_spec(workspace, url, model)
    if not servers.is_approved(workspace, spec):
        _agree(workspace, user, spec, key=f"new-{spec.url}-{spec.model}")
        return
    start = st.session_state.get(_PROMPT, servers.DEFAULT_PROMPT)
    prompt = st.text_area(
        "Prompt. The team's policy goes in place of {policy}.", start, 190, key=f"prompt-{hash(start)}"
    )
    spec = servers.checked_spec(workspace, url, model, prompt)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        trying = st.button("Try it on decided memes", icon=":material/science:")
        name = st.text_input("The version's name", placeholder="Version's name", label_visibility="collapsed")
        saving = st.button("Save", type="primary")
    if saving:
        servers.add_server(workspace, user, spec, name=name)
        rerun_with(f"{name} is a version now. Compare it, activate it, or ask it for second opinions.")
    if trying:
        with st.spinner("Asking the server"):
            st.session_state[_TRIAL] = spec, try_prompt(workspace, user, spec)
    tried, trials = st.session_state.get(_TRIAL, (None, []))
    if tried == spec:
        _show_trials(trials)


def _show_trials(trials: list[PromptTrial]) -> None:
    st.caption(f"It agrees with the label on {sum(each.hateful == each.label for each in trials)} of {len(trials)}.")
    rows = [
        (
            each.caption[:_LONGEST_CAPTION],
            LABELS[each.label],
            "No verdict" if each.proba is None else f"{LABELS[each.hateful]}, {each.proba:.2f}",
            each.reason or "",
        )
        for each in trials
    ]
    show_table(rows, ("Caption", "Label", "The model", "Its reason"))


def _second_opinion(workspace: Workspace, user: Person) -> None:
    st.subheader("Second opinion", anchor=False)
    st.caption("It reads the flagged, uncertain and unread memes. Its verdict shows on the card, and decides nothing.")
    chosen = choice.find(workspace)
    names: list[str | None] = [None, *choice.candidates(workspace)]
    current = chosen.name if chosen else None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("From", names, names.index(current), format_func=lambda each: each or "Nobody")
        if st.button("Apply", disabled=name == current):
            choice.choose(workspace, user, name)
            rerun_with(f"Second opinions now come from {name or 'nobody'}.")
    if chosen:
        counts = viewing.counts(workspace, user)
        titles = {"answered": "Given in the queue", "disagreeing": "The models disagree", "unanswered": "No verdict"}
        for column, (figure, title) in zip(st.columns(3), titles.items(), strict=True):
            column.metric(title, f"{counts[figure]:,}")
        if problem := choice.problem(workspace):
            st.warning(plain(problem))
