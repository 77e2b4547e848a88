"""The Pairs page: lists of pairs, and with `?meme=KEY` one meme's matches and the authoring of its confounder."""

import streamlit as st

from memeaudit.pages.pairs import authoring, candidates, lists, matches
from memeaudit.pages.parts import html, layout
from memeaudit.pages.parts.memes import key_in_url, pick_meme
from memeaudit.pages.parts.progress import follow_job
from memeaudit.pages.parts.session import rerun_with
from memeaudit.pages.parts.text import counted, plain
from memeaudit.workflows import memes
from memeaudit.workflows.pairs import mining, records
from memeaudit.workflows.pairs.records import PairList
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

FROM_A_MEME = "find"
MEME_VIEWS = {"matches": "Matches", "author": "Author a confounder"}


def render(workspace: Workspace, user: Person) -> None:
    st.html(html.stylesheet("pairs"))
    if meme_key := key_in_url("meme"):
        _from_meme(workspace, user, meme_key)
    else:
        _overview(workspace, user)


def _overview(workspace: Workspace, user: Person) -> None:
    has_memes = memes.any_exist(workspace)
    with layout.row():
        st.title("Pairs", anchor=False)
        if has_memes and st.button("Mine candidates", icon=":material/manage_search:", type="primary"):
            st.session_state["mining"] = mining.request(workspace, user)
    st.caption(
        "Two memes that share a caption or a picture, of which only one is hateful. "
        "They test whether the model reads both, and confirmed pairs count extra in training."
    )
    if not has_memes:
        layout.no_memes(user)
        return
    _follow_mining(workspace)
    titles = {pair_list.value: _title(pair_list, records.count(workspace, user, pair_list)) for pair_list in PairList}
    shown = _switch("show", titles | {FROM_A_MEME: "Start from a meme"})
    if shown == FROM_A_MEME:
        pick_meme(workspace, user, "Choose a meme to find its matches or to author its confounder", link="/pairs?meme=")
    elif shown == PairList.CANDIDATES:
        candidates.render(workspace, user)
    else:
        lists.render(workspace, user, PairList(shown))


def _title(pair_list: PairList, count: int) -> str:
    name = "Broken" if pair_list == PairList.FLAGGED else pair_list.title()  # In the app, only a meme is "flagged".
    return f"{name} ({count:,}{'+' if count == records.MOST_COUNTED else ''})"


def _follow_mining(workspace: Workspace) -> None:
    running = mining.running(workspace)
    key = running or st.session_state.get("mining")
    st.session_state["mining"] = running
    if key and (job := follow_job(workspace, key)):
        st.session_state["mining"] = None
        mined = mining.Mined(**job.result or {})
        new = mined.same_caption + mined.same_picture
        if new:
            st.query_params["show"] = PairList.CANDIDATES
        rerun_with(f"Found {counted(new, 'new candidate')} and {counted(mined.conflicts, 'new conflict')}.")


def _from_meme(workspace: Workspace, user: Person, meme_key: int) -> None:
    meme = memes.view(workspace, user, meme_key)
    with layout.row():
        st.title(plain(f"Pairs for {meme.name}"), anchor=False)
        st.button("All pairs", icon=":material/arrow_back:", on_click=st.query_params.clear)
    view = matches if _switch("view", MEME_VIEWS) == "matches" else authoring
    view.render(workspace, user, meme)


def _switch(name: str, titles: dict[str, str]) -> str:
    """Buttons that choose a view, which is kept in the URL."""
    chosen = st.query_params.get(name, "")
    chosen = chosen if chosen in titles else next(iter(titles))
    with st.container(horizontal=True, gap="xsmall", key="pairs-switch"):
        for value, title in titles.items():
            st.button(
                title,
                key=f"pairs-{name}-{value}",
                type="secondary" if value == chosen else "tertiary",
                on_click=st.query_params.update,
                args=({name: value},),
            )
    return chosen
