"""Showing memes. Pictures reach a page only through here, so that blur and greyscale apply to all of them."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st
from PIL import Image

from pages.parts.html import part
from workflows.memes import MemeView


def show_picture(
    meme: MemeView,
    *,
    explanation: Mapping[str, Any] | None = None,
    marks: Sequence[Sequence[float]] = (),
    height: int = 380,
) -> None:
    """A meme's picture, with an explanation's regions and people's marks drawn over it."""
    st.html(f'<div style="height:{height}px">{part("picture", meme, explanation=explanation, marks=marks)}</div>')


def show_draft(picture: bytes, *, explanation: Mapping[str, Any] | None = None, height: int = 380) -> None:
    """A picture that belongs to no stored meme, in a format that browsers show."""
    image = Image.open(io.BytesIO(picture))
    url = f"data:{image.get_format_mimetype()};base64,{base64.b64encode(picture).decode()}"
    stage = part("stage", url, *image.size, explanation["regions"] if explanation else ())
    st.html(f'<div style="height:{height}px">{stage}</div>')


def show_caption(caption: str, explanation: Mapping[str, Any] | None = None) -> None:
    st.html(part("caption", caption, explanation))


def show_score(proba: float, threshold: float, members: Sequence[float] = ()) -> None:
    st.html(part("gauge", proba, threshold, members))


def show_modalities(explanation: Mapping[str, Any]) -> None:
    st.html(part("modalities", explanation))


def show_label(meme: MemeView) -> None:
    st.html(f"<p>{part('label', meme)}</p>")


def show_gallery(memes: Sequence[MemeView], *, notes: Mapping[int, str] | None = None, version: str = "") -> None:
    """Tiles that open their meme. `notes`, by meme key, stand under them in place of the meme's name."""
    st.html(part("gallery", memes, notes or {}, "&" + urlencode({"version": version}) if version else ""))


def key_in_url(name: str) -> int | None:
    value = st.query_params.get(name, "")
    return int(value) if value.isdecimal() and len(value) < 12 else None
