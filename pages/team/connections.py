"""The Platforms page's first tab: accounts whose reports are fetched, and whose verdicts are carried out."""

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.session import current_user, rerun_with, shown_errors
from memeaudit.pages.parts.text import capitalised, counted, plain, when
from memeaudit.workflows.connectors import connections
from memeaudit.workflows.connectors.connections import ConnectionView, PostActivity
from memeaudit.workflows.connectors.registry import CONNECTORS
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.rules import policy
from memeaudit.workflows.workspace import Workspace

_REFRESH_SECONDS = 10


def render(workspace: Workspace, user: Person) -> None:
    listing, setting = st.columns([3, 2], gap="medium")
    found = connections.list_connections(workspace, user)
    with listing:
        if not found:
            advice = "Connect your labeler. It starts as a trial, which only shows what it would do."
            layout.empty(user, "Nothing is connected yet", advice)
        else:
            _states(workspace)
    with setting:
        for connection in found:
            _choose_labels(workspace, user, connection)
        for platform in CONNECTORS:
            own = next((each for each in found if each.platform == platform), None)
            again = f"Change the password, or connect another {CONNECTORS[platform].title} account"
            with st.expander(again) if own else st.container():
                _connect(workspace, user, platform, own)


@st.fragment(run_every=_REFRESH_SECONDS)
def _states(workspace: Workspace) -> None:
    user = current_user()
    for connection in connections.list_connections(workspace, user):
        with st.container(border=True):
            with shown_errors():
                _state(workspace, user, connection)
            with shown_errors():
                _activity(workspace, user, connection)


def _state(workspace: Workspace, user: Person, connection: ConnectionView) -> None:
    source = connection.source
    with layout.row(CONNECTORS[connection.platform].title, key=f"connection-{source}"):
        layout.delivery_badge(connection.state)
        live = connection.trial and _offer_going_live(connection)
        with st.popover("Change", key=f"changing-connection-{source}"):
            is_paused = connection.state == "paused"
            resume = st.button("Resume" if is_paused else "Try again now", key=f"resume-{source}", width="stretch")
            pause = not is_paused and st.button("Pause", key=f"pause-connection-{source}", width="stretch")
            trial = not connection.trial and st.button("Go back to a trial", key=f"trial-{source}", width="stretch")
            remove = _offer_disconnecting(connection)
    st.text(connection.account)
    polled = f"last heard from {when(connection.polled_at)}" if connection.polled_at else "not heard from yet"
    counts = f"{counted(connection.taken_in, 'post')} taken in · {connection.carried_out:,} carried out"
    st.caption(f"Source {plain(source)} · {counts} · {polled}")
    if connection.problem and connection.state == "failing":
        st.error(f"{plain(connection.problem)} Nothing is lost.", icon=":material/error:")
    elif connection.problem:
        at = f", {when(connection.problem_at)}" if connection.problem_at else ""
        st.caption(f"Last error{at}: {plain(connection.problem)}")
    if live or trial:
        connections.set_trial(workspace, user, source, to=trial)
        rerun_with("Verdicts wait from now on." if trial else "Verdicts are carried out from now on.")
    if resume:
        connections.resume(workspace, user, source)
        rerun_with("Trying all that waits.")
    if pause:
        connections.pause(workspace, user, source)
        rerun_with("Paused. Reports and verdicts wait until you resume.")
    if remove:
        connections.remove(workspace, user, source)
        rerun_with("Disconnected. The memes and the labels stay.")


def _offer_going_live(connection: ConnectionView) -> bool:
    with st.popover("Go live", type="primary", key=f"going-live-{connection.source}"):
        waiting = f"This acts on {counted(connection.waiting, 'post')} now. " * bool(connection.waiting)
        st.caption(f"{waiting}From then on, each verdict changes public labels and closes reports.")
        return st.button("Carry out verdicts", type="primary", key=f"go-live-{connection.source}")


def _offer_disconnecting(connection: ConnectionView) -> bool:
    with st.popover("Disconnect", key=f"disconnecting-{connection.source}", width="stretch"):
        waiting = f" The verdicts on {counted(connection.waiting, 'post')} are not carried out yet."
        st.caption(f"No more reports come in, and the password is forgotten.{waiting * bool(connection.waiting)}")
        return st.button("Disconnect this account", type="primary", key=f"disconnect-{connection.source}")


def _activity(workspace: Workspace, user: Person, connection: ConnectionView) -> None:
    found = connections.activity(workspace, user, connection.source)
    _table("What it would do" if connection.trial else "Waiting", connection.waiting, found.waiting)
    _table("Could not be fetched, and left on the platform", connection.not_taken_in, found.not_taken_in)
    _table("Carried out", connection.carried_out, found.done)
    if connection.trial and not connection.waiting:
        st.info("This is a trial. Decide a reported post in Review, and see here what would be done.")


def _table(title: str, total: int, items: list[PostActivity]) -> None:
    if not items:
        return
    st.markdown(f"**{title}** · {f'the newest {len(items)} of ' * (total > len(items))}{total:,}")
    columns: dict[str, list[str | None]] = {
        "Post": [each.post for each in items],
        "Action": [each.action for each in items],
        "Problem": [each.problem for each in items],
        "When": [when(each.at) if each.at else None for each in items],
        "Link": [each.link for each in items],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    link = st.column_config.LinkColumn(display_text="Open", width=50)
    st.dataframe(shown, hide_index=True, placeholder="", column_config={"Link": link})


def _choose_labels(workspace: Workspace, user: Person, connection: ConnectionView) -> None:
    source, offered = connection.source, connection.labels_offered

    def choice(title: str, key: str, chosen: str | None, placeholder: str) -> str | None:
        # One that the platform no longer declares stays in sight, and saving says so.
        options = list(dict.fromkeys([*offered, *filter(None, [chosen])]))
        index = options.index(chosen) if chosen else None
        return st.selectbox(plain(title), options, index, key=f"{key}-{source}", placeholder=placeholder)

    with layout.form(f"labels-{source}", f"Labels for {plain(source)}"):
        default = choice("A hateful post gets", "default-label", connection.default_label, "Choose a label")
        st.caption("Unless the moderator names a group that has a label of its own:")
        by_group = {}
        for cell, group in layout.grid(policy.read(workspace).groups, 2):
            with cell:
                current = connection.group_labels.get(group)
                by_group[group] = choice(capitalised(group), f"label-of-{group}", current, "The same")
        with st.container(horizontal=True):
            save = st.form_submit_button("Save labels", type="primary")
            reread = st.form_submit_button("Fetch new labels")
        if save:
            chosen = {group: label for group, label in by_group.items() if label}
            connections.set_labels(workspace, user, source, default, chosen)
            rerun_with("Saved the labels.")
        if reread:
            connections.check(workspace, user, source)
            rerun_with("Fetched the labels that the platform shows.")


def _connect(workspace: Workspace, user: Person, platform: str, known: ConnectionView | None) -> None:
    kind = CONNECTORS[platform]
    with layout.form(f"connect-{platform}-{bool(known)}", f"Connect {kind.title}", border=not known):
        st.caption(kind.about)
        account = st.text_input("Handle", known.account if known else "", autocomplete="off")
        password = st.text_input("App password", type="password", autocomplete="new-password")
        with st.expander("More settings"):
            given = known.options if known else {}
            options = {
                each.name: st.text_input(each.title, given.get(each.name, each.default), help=each.about)
                for each in kind.options
            }
            source = st.text_input("Source of its memes", placeholder=platform, autocomplete="off")
        if st.form_submit_button("Connect", type="primary"):
            with st.spinner("Signing in"):
                connections.connect(
                    workspace, user, platform, account, password, options=options, source=source.strip()
                )
            rerun_with("Connected. Reported posts come in within a minute.")
