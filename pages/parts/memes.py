"""Showing memes. Pictures reach a page only through here, so that blur and greyscale apply to all of them."""

import io
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from PIL import Image

from memeaudit.formats.pictures import data_uri
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.html import part
from memeaudit.workflows.memes import MemeFilter, MemeView, any_exist, browse
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.workspace import Workspace

_TO_PICK_FROM = 18


def show_picture(
    meme: MemeView | bytes,
    *,
    explanation: Mapping[str, Any] | None = None,
    marks: Sequence[Sequence[float]] = (),
    height: int,
) -> None:
    """A picture, with an explanation's regions and people's marks drawn over it.

    Bytes are a draft that belongs to no stored meme, in a format that browsers show.
    """
    if isinstance(meme, bytes):
        image = Image.open(io.BytesIO(meme))
        url = data_uri(meme, str(image.get_format_mimetype()))
        picture = part("stage", url, *image.size, explanation["regions"] if explanation else ())
    else:
        picture = part("picture", meme, explanation=explanation, marks=marks)
    st.html(f'<div style="height:{height}px">{picture}</div>')


def show_caption(caption: str, explanation: Mapping[str, Any] | None = None) -> None:
    st.html(part("caption", caption, explanation))


def show_score(proba: float, threshold: float, members: Sequence[float] = ()) -> None:
    st.html(part("gauge", proba, threshold, members))


def show_modalities(explanation: Mapping[str, Any]) -> None:
    st.html(part("modalities", explanation))


def show_label(meme: MemeView) -> None:
    st.html(f"<p>{part('label', meme)}</p>")


def show_gallery(
    memes: Sequence[MemeView], *, notes: Mapping[int, str] | None = None, version: str = "", link: str = "/meme?key="
) -> None:
    """Tiles that lead to `link` with their meme's key. `notes`, by key, stand under them in place of its name."""
    st.html(part("gallery", memes, notes or {}, link, "&" + urlencode({"version": version}) if version else ""))


def pick_meme(workspace: Workspace, user: Person, prompt: str, *, link: str) -> None:
    if not any_exist(workspace):
        layout.no_memes(user)
        return
    words = st.text_input(prompt, placeholder="Words or an id", icon=":material/search:")
    if found := browse(workspace, user, MemeFilter(text=words), limit=_TO_PICK_FROM):
        show_gallery(found, link=link)
    else:
        layout.empty(user, "No meme found", "Try fewer words.")


def key_in_url(name: str) -> int | None:
    value = st.query_params.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 10 else None
