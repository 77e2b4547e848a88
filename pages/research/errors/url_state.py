"""The Errors page keeps its state in the URL, so that any view can be shared. Downloads read the same names."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from memeaudit.workflows.audit.curves import TOP
from memeaudit.workflows.audit.focus import ALL, Focus
from memeaudit.workflows.audit.study import Question, Study, Training
from memeaudit.workflows.datasets.snapshots import CURRENT

FOCUS_PARAMS = ("cell", "from", "to", "facet", "slice", "word", "repeats")


@dataclass(frozen=True)
class UrlState:
    """`values` gives all the values of a name. One that makes no sense counts as absent."""

    values: Callable[[str], list[str]]

    def text(self, name: str) -> str | None:
        return next(reversed(self.values(name)), None) or None

    def choice(self, name: str, options: Sequence[str]) -> str:
        """The first option is the default."""
        return next((option for option in options if option == self.text(name)), options[0])

    def share(self, name: str, most: float = 1) -> float | None:
        try:
            number = float(self.text(name) or math.nan)
        except ValueError:
            return None
        return number if 0 <= number <= most else None

    @property
    def question(self) -> Question:
        return Question(
            version=self.text("version"),
            labels=self.text("labels") or CURRENT,
            meanings=tuple(self.values("meant")),
            sources=tuple(self.values("source")),
            splits=tuple(self.values("split")),
            languages=tuple(self.values("language")),
            training=Training(self.choice("training", list(Training))),
            threshold=self.share("threshold"),
        )

    @property
    def focus(self) -> Focus:
        low, high, facet, value = self.share("from"), self.share("to", TOP), self.text("facet"), self.text("slice")
        return Focus(
            cell=self.text("cell") or ALL,
            band=None if low is None or high is None else (low, high),
            slice=(facet, value) if facet and value else None,
            word=self.text("word"),
        )


def current_url() -> UrlState:
    return UrlState(st.query_params.get_all)


def update_url(changes: dict[str, Any]) -> None:
    """Change the URL in one step. None removes a name."""
    # A shared link must mean the same after another version is activated.
    changes = {"version": st.session_state["errors-shown-version"]} | changes
    st.query_params.update({name: value for name, value in changes.items() if value not in (None, [])})
    for name in [name for name, value in changes.items() if value in (None, []) and name in st.query_params]:
        del st.query_params[name]


def open_gallery(changes: dict[str, Any]) -> None:
    """Forget the present focus, and apply `changes`."""
    update_url(dict.fromkeys(FOCUS_PARAMS) | changes)


def bind_to_url(name: str, value: Any, *, clearing: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments of a widget that shows `value`, and writes a person's change to the URL."""
    key = f"errors-{name}"
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: update_url(dict.fromkeys(clearing) | {name: st.session_state[key]})}


def focus_params(focus: Focus) -> dict[str, Any]:
    (low, high), (facet, value) = focus.band or (None, None), focus.slice or (None, None)
    return {"cell": focus.cell, "from": low, "to": high, "facet": facet, "slice": value, "word": focus.word}


def download_url(study: Study, file: str, params: dict[str, Any] | None = None) -> str:
    question = study.question
    query: dict[str, Any] = {"version": study.version.name, "labels": question.labels, "meant": question.meanings}
    query |= {"threshold": study.threshold, "language": question.languages}
    query |= {"source": question.sources, "split": question.splits, "training": question.training} | (params or {})
    return f"/errors-data/{file}?" + urlencode({name: each for name, each in query.items() if each is not None}, True)
