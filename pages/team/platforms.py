"""The Platforms page: connected accounts, tokens for the HTTP API, and webhooks."""

from urllib.parse import urljoin

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import once, rerun_with, shown_errors
from memeaudit.pages.parts.text import plain, when
from memeaudit.pages.team import connections
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.platforms import events, tokens, webhooks
from memeaudit.workflows.platforms.tokens import Token, TokenScope
from memeaudit.workflows.platforms.webhooks import WebhookView, count_in_words
from memeaudit.workflows.workspace import Workspace

_SCOPES = {
    TokenScope.SUBMIT: "Submit memes",
    TokenScope.READ: "Read results",
    TokenScope.APPEAL: "File appeals",
    TokenScope.WITHDRAW: "Withdraw posts",
}


def render(workspace: Workspace, user: Person) -> None:
    layout.heading("Platforms", "Connect a Bluesky labeler, or let any platform submit memes through the HTTP API.")
    connected, calling = st.tabs(["Connections", "Tokens and webhooks"], key="tab", bind="query-params")
    with connected:
        connections.render(workspace, user)
    with calling:
        _tokens_and_webhooks(workspace, user)


def _tokens_and_webhooks(workspace: Workspace, user: Person) -> None:
    listing, adding = st.columns([3, 2], gap="medium")
    with listing:
        _show_secret("new-token")
        advice = "Add one for each platform. It reaches only that platform's memes."
        found = tokens.list_tokens(workspace, user)
        layout.listing(workspace, user, "Tokens", found, _token, if_empty=("No tokens yet", advice))
    with adding:
        _add_token(workspace, user)
    listing, adding = st.columns([3, 2], gap="medium")
    with listing:
        _show_secret("new-signing-secret")
        advice = "Add your receiver's address to have flags and labels sent to it. A platform can also ask for them."
        hooks = webhooks.list_webhooks(workspace, user)
        layout.listing(workspace, user, "Webhooks", hooks, _webhook, if_empty=("No webhooks yet", advice))
    with adding:
        _add_webhook(workspace, user)
        _undo_time(workspace, user)


def _reveal(slot: str, about: str, secret: str, *, first_request: bool = False) -> None:
    address = urljoin(st.context.url or "", "/api/v1/memes")
    example = (
        f"curl {address} \\\n  -H 'Authorization: Bearer {secret}' \\\n"
        """  --json '{"id": "post-1", "caption": "when the build is green"}'"""
    )
    st.session_state[slot] = (about, secret, example if first_request else None)
    st.rerun()


def _show_secret(slot: str) -> None:
    if slot not in st.session_state:
        return
    about, secret, example = st.session_state[slot]
    with st.container(border=True, key=f"shown-{slot}"):
        st.success(f"Copy {plain(about)} now. It is not shown again.", icon=":material/key:")
        st.code(secret, language=None, wrap_lines=True)
        if example:
            st.caption("A first request:")
            st.code(example, language="bash")
        st.button("I have copied it", key=f"copied-{slot}", on_click=st.session_state.pop, args=(slot, None))


def _token(workspace: Workspace, user: Person, token: Token) -> None:
    with layout.row(key=f"token-{token.key}"):
        with st.container(gap=None):
            st.text(token.name)
            used = f"last used {when(token.used_at)}" if token.used_at else "never used"
            st.caption(f"Source {plain(token.source)} · {token.per_minute:,} a minute · {used}")
        st.markdown(" ".join(f":violet-badge[{scope}]" for scope in token.scopes), width="content")
        with st.popover("Revoke", key=f"revoking-{token.key}"), shown_errors():
            st.caption("Its requests are refused at once. The memes stay.")
            if st.button("Revoke this token", type="primary", key=f"revoke-{token.key}"):
                tokens.revoke(workspace, user, token.name)
                rerun_with(f"Revoked {token.name}.")


def _add_token(workspace: Workspace, user: Person) -> None:
    with layout.form("add-token", "Add a token"):
        with st.container(horizontal=True):
            name = st.text_input("Name", autocomplete="off")
            source = st.text_input("Source", placeholder="The same as the name", autocomplete="off")
        scopes = st.pills(
            "It may", _SCOPES, format_func=_SCOPES.__getitem__, selection_mode="multi", default=[*TokenScope]
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            rate = st.number_input("Requests a minute", 1, tokens.MOST_PER_MINUTE, tokens.DEFAULT_PER_MINUTE, 100)
            wanted = st.form_submit_button("Add token", type="primary")
        if wanted:
            secret = once(tokens.add, workspace, user, name, source=source.strip(), scopes=scopes, per_minute=rate)
            _reveal("new-token", f"the token for {name.strip()}", secret, first_request=TokenScope.SUBMIT in scopes)


def _webhook(workspace: Workspace, user: Person, webhook: WebhookView) -> None:
    key = webhook.key
    with layout.row(key=f"webhook-{key}"):
        with st.container(gap=None):
            st.text(webhook.url)
            source = f"Source {plain(webhook.source)}" if webhook.source else "Every source"
            failed = f" · {count_in_words(webhook.failed)} failed" if webhook.failed else ""
            waiting = count_in_words(webhook.waiting)
            tried = f" · last tried {when(webhook.tried_at)}" if webhook.tried_at else ""
            st.caption(f"{source} · {webhook.delivered:,} delivered · {waiting} waiting{failed}{tried}")
            if webhook.problem:
                st.caption(f":red[{plain(webhook.problem)}]")
        layout.delivery_badge(webhook.state)
        test = st.button("Send a test", key=f"test-{key}")
        with st.popover("Change", key=f"changing-{key}"):
            resume = webhook.state != "active" and st.button(
                "Resume" if webhook.paused else "Try again now", key=f"resume-{key}", width="stretch"
            )
            pause = not webhook.paused and st.button("Pause", key=f"pause-{key}", width="stretch")
            rotate = st.button("Make a new secret", key=f"rotate-{key}", width="stretch")
            dropped = ", and drop what is unsent" if webhook.waiting or webhook.failed else ""
            with st.popover("Remove", key=f"removing-{key}", width="stretch"):
                st.caption("Its receiver hears nothing more, and its signing secret is forgotten.")
                remove = st.button(f"Remove this webhook{dropped}", type="primary", key=f"remove-{key}")
    if test:
        with st.spinner("Waiting for the receiver"):
            webhooks.send_test(workspace, user, key)
        rerun_with("The receiver took the test message.")
    if resume:
        webhooks.resume(workspace, user, key)
        rerun_with("Sending all that waits.")
    if pause:
        webhooks.pause(workspace, user, key)
        rerun_with("Paused. Events wait until you resume.")
    if rotate:
        _reveal("new-signing-secret", "the new signing secret", once(webhooks.rotate_secret, workspace, user, key))
    if remove:
        webhooks.remove(workspace, user, key)
        rerun_with("Removed the webhook.")


def _add_webhook(workspace: Workspace, user: Person) -> None:
    with layout.form("add-webhook", "Add a webhook"):
        url = st.text_input("Address", placeholder="https://", autocomplete="off")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            known = webhooks.known_sources(workspace)
            source = st.selectbox("Only for the source", known, index=None, placeholder="Every source")
            wanted = st.form_submit_button("Add webhook", type="primary")
        if wanted:
            _, secret = once(webhooks.add, workspace, user, url, source=source)
            _reveal("new-signing-secret", "the signing secret", secret)


def _undo_time(workspace: Workspace, user: Person) -> None:
    with st.form("undo-time"), shown_errors():
        with st.container(horizontal=True, vertical_alignment="bottom"):
            seconds = st.number_input(
                "Seconds for undo", 0, events.MOST_UNDO_SECONDS, events.undo_seconds(workspace), 5
            )
            wanted = st.form_submit_button("Save")
        st.caption("Platforms never learn of a decision that is undone within this time.")
        if wanted:
            events.set_undo_seconds(workspace, user, seconds)
            rerun_with("Saved the time for undo.")
