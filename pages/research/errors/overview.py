"""The confusion matrix and the curves. A click on a cell or a point opens its memes."""

from dataclasses import replace
from typing import Any

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.text import ACCENT_COLOUR, HATEFUL_COLOUR, capitalised
from memeaudit.pages.research.errors.url_state import current_url, open_gallery
from memeaudit.pages.research.errors.widgets import download_link, show_focus
from memeaudit.workflows.audit import curves
from memeaudit.workflows.audit.focus import ALL, ERRORS, Focus
from memeaudit.workflows.audit.study import Study
from memeaudit.workflows.evaluation.formatting import MEASURES
from memeaudit.workflows.permissions import Person

_CHART_HEIGHT = 185
_GREY = "#8a8ba0"


def render(study: Study, user: Person) -> None:
    focus = current_url().focus
    if focus == Focus():
        focus = replace(focus, cell=ERRORS)
    headline = st.container(horizontal=True, key="errors-figures")
    matrix, *charts = st.container(key="errors-charts").columns([1.25, 1, 1, 1], gap="medium")
    with matrix:
        _show_matrix(study, focus)
    for column, name in zip(charts, curves.CURVES, strict=True):
        with column:
            _show_curve(study, name, focus)
    show_focus(study, user, focus)
    with headline:  # Last, as its intervals take the longest.
        for name, title in MEASURES.items():
            value, (low, high) = study.figures[name], study.figures["intervals"][name]
            interval = "" if low is None else f" :small[:gray[{low:.3f}–{high:.3f}]]"
            st.metric(capitalised(title), "n/a" if value is None else f"{value:.3f}{interval}")
        download_link(study, "figures.csv")


def _show_matrix(study: Study, focus: Focus) -> None:
    with layout.row():
        st.markdown("**Confusion matrix**", width="stretch")
        download_link(study, "confusion.csv")
    counts = curves.confusion(study)
    with st.container(key="errors-matrix"):
        st.html('<span class="ma-muted">Label</span>')
        for side in ("Predicted hateful", "Predicted not"):
            st.html(f'<span class="ma-muted">{side}</span>')
        for label, cells in (("Hateful", ("tp", "fn")), ("Not hateful", ("fp", "tn"))):
            st.html(f'<span class="ma-muted">{label}</span>')
            for cell in cells:
                st.button(
                    f"**{counts.Memes[cell]:,}** {counts.Cell[cell].lower()}",
                    key=f"errors-cell-{cell}",
                    type="primary" if focus.cell == cell else "secondary",
                    width="stretch",
                    wrap=True,
                    on_click=open_gallery,
                    args=({"cell": ERRORS if focus.cell == cell else cell},),
                )


def _show_curve(study: Study, name: str, focus: Focus) -> None:
    curve, points = curves.CURVES[name], curves.points(study, name)
    with layout.row(gap="xsmall"):
        st.markdown(f"**{curve.title}**", width="stretch")
        download_link(study, f"{name}.csv")
        download_link(study, f"{name}.svg", label="SVG")
    if points[[curve.x, curve.y]].dropna().empty:
        st.caption("This needs both hateful and not hateful memes.")
        return
    points = points.assign(place=range(len(points)), opened=points["From score"] == (focus.band or [None])[0])
    # A new key forgets the last click once another gallery is open, so that the same point can be clicked again.
    key = f"errors-curve-{name}-{points.opened.any()}"

    def open_band() -> None:
        if chosen := st.session_state[key].selection.get("point"):
            point = points.iloc[int(chosen[0]["place"])]
            open_gallery({"cell": ALL, "from": float(point["From score"]), "to": float(point["To score"])})

    spec = _chart(curve, with_intervals=f"{curve.y} low" in points)
    st.vega_lite_chart(points, spec, height=_CHART_HEIGHT, key=key, on_select=open_band, alt=curve.title)


def _chart(curve: curves.Curve, *, with_intervals: bool) -> dict[str, Any]:
    axes = {
        axis: {"field": field, "type": "quantitative", "scale": {"domain": [0, 1]}, "title": field}
        | {"axis": {"values": [0, 0.5, 1], "grid": True, "titlePadding": 4, "titleFontSize": 12}}
        for axis, field in (("x", curve.x), ("y", curve.y))
    }
    tooltip = [{"field": field, "format": ".3f"} for field in (curve.x, curve.y, "From score", "To score")]
    layers: list[dict[str, Any]] = [
        {"mark": {"type": "line", "color": ACCENT_COLOUR}, "encoding": axes | {"order": {"field": "place"}}},
        {
            "transform": [{"filter": "datum.Memes > 0"}],
            "mark": {"type": "circle", "color": ACCENT_COLOUR, "opacity": 1, "cursor": "pointer"},
            "params": [{"name": "point", "select": {"type": "point", "fields": ["place"], "nearest": True}}],
            "encoding": axes
            | {"size": {"condition": {"test": "datum.opened", "value": 130}, "value": 22}}
            | {"tooltip": [*tooltip, {"field": "Memes"}]},
        },
    ]
    if with_intervals:
        ends = {"y": axes["y"] | {"field": f"{curve.y} low"}, "y2": {"field": f"{curve.y} high"}}
        layers.insert(0, {"mark": {"type": "rule", "color": ACCENT_COLOUR, "opacity": 0.4}, "encoding": axes | ends})
    else:
        mark = {"type": "point", "color": HATEFUL_COLOUR, "size": 120, "opacity": 1}
        layers.insert(1, {"transform": [{"filter": "datum['At the threshold']"}], "mark": mark, "encoding": axes})
    if curve.diagonal:
        corners = {"x": {"datum": 0}, "y": {"datum": 0}, "x2": {"datum": 1}, "y2": {"datum": 1}}
        mark = {"type": "rule", "color": _GREY, "strokeDash": [4, 4]}
        layers.insert(0, {"transform": [{"filter": "datum.place == 0"}], "mark": mark, "encoding": corners})
    return {"layer": layers}
