"""The Dashboard page."""

from collections import Counter
from datetime import UTC, datetime

import altair as alt
import pandas as pd
import streamlit as st

from pages.parts import layout
from pages.parts.text import BENIGN_COLOUR, HATEFUL_COLOUR, LABELS, counted, local
from workflows import memes
from workflows.permissions import Person
from workflows.team import dashboard
from workflows.team.dashboard import Backlog, Work
from workflows.workspace import Workspace

_PERIODS = {"24 hours": 1, "7 days": 7, "30 days": 30, "All time": None}
_GREY, _VIOLET = "#9a9bb0", "#7565e8"


def render(workspace: Workspace, user: Person) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            layout.heading("Dashboard", "The backlog, the team's work, and what the model misses.")
        period = st.segmented_control("Period", _PERIODS, default="7 days", required=True, label_visibility="collapsed")
    if not memes.any_exist(workspace):
        layout.no_memes(user)
        return
    backlog = dashboard.backlog(workspace, user)
    work = dashboard.work(workspace, user, days=_PERIODS[period])
    _headlines(backlog, work)
    left, right = st.columns([3, 2])
    with left.container(border=True, height="stretch"):
        st.subheader("Decisions over time", anchor=False)
        _decisions_chart(work)
    with right.container(border=True, height="stretch"):
        st.subheader("Backlog by age", anchor=False)
        _backlog_chart(backlog)
    if work.people:
        _people(work)


def _figure(value: float | None, pattern: str) -> str:
    return "–" if value is None else pattern.format(value)


def _age(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() / 60)
    size, unit = next((each for each in [(1440, "day"), (60, "hour")] if minutes >= each[0]), (1, "minute"))
    return counted(minutes // size, unit)


def _headlines(backlog: Backlog, work: Work) -> None:
    team, misses = work.team, work.misses
    oldest = f"Oldest: {_age(backlog.oldest)}. " if backlog.oldest else ""
    missed = "Decide some of the randomly drawn cards first."
    if misses:
        low, high = (round(share * misses.unflagged) for share in (misses.low, misses.high))
        missed = f"95%: {low:,} to {high:,} of {misses.unflagged:,} unflagged, from {misses.checked:,} drawn at random."
    shared = work.agreement.memes
    tiles = [
        ("Backlog", f"{sum(backlog.by_age.values()):,}", f"{oldest}For a lead: {backlog.for_lead:,}."),
        ("Decisions", f"{team.decisions:,}", f"Median time for one: {_figure(team.median_seconds, '{:.1f} s')}"),
        (
            "Model overruled",
            _figure(team.overruled_share, "{:.0%}"),
            f"{team.overruled:,} of {team.scored:,} verdicts on scored memes.",
        ),
        ("Estimated misses", _figure(misses.share * misses.unflagged if misses else None, "{:,.0f}"), missed),
        (
            "Agreement",
            _figure(work.agreement.alpha, "{:.2f}"),
            f"Krippendorff's alpha on {counted(shared, 'meme')}." if shared else "Turn on overlap under Policy.",
        ),
    ]
    for column, (title, value, note) in zip(st.columns(len(tiles)), tiles, strict=True):
        with column.container(border=True, height="stretch", gap="xxsmall"):
            st.metric(title, value)
            st.caption(note)


def _colours(field: str, colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(field, scale=scale, legend=alt.Legend(orient="bottom", title=None))


def _decisions_chart(work: Work) -> None:
    if not work.by_quarter_hour:
        st.caption("No decisions in this period. They show here as soon as someone reviews.")
        return
    now = local(datetime.now(UTC))
    first = local(min(moment for moment, _ in work.by_quarter_hour))
    step, pattern = ("h", "%a %H:00") if (now - first).days < 2 else ("D", "%d %b %y")
    slots = [
        f"{slot:{pattern}}"
        for slot in pd.date_range(
            min(pd.Timestamp(first).floor(step), pd.Timestamp(now).floor(step) - pd.Timedelta(7, step)), now, freq=step
        )
    ]
    counts: Counter[tuple[str, str]] = Counter()
    for (moment, verdict), number in work.by_quarter_hour.items():
        counts[f"{local(moment):{pattern}}", "Other" if verdict.label is None else LABELS[verdict.label]] += number
    table = pd.DataFrame([(*key, number) for key, number in counts.items()], columns=["Time", "Verdict", "Decisions"])
    chart = (
        alt.Chart(table, height=230)
        .mark_bar()
        .encode(
            alt.X(
                "Time:N", scale=alt.Scale(domain=slots), title=None, axis=alt.Axis(labelAngle=0, labelOverlap="greedy")
            ),
            alt.Y("Decisions:Q", title=None, axis=alt.Axis(tickMinStep=1)),
            _colours("Verdict:N", {LABELS[1]: HATEFUL_COLOUR, LABELS[0]: BENIGN_COLOUR, "Other": _GREY}),
            tooltip=["Time", "Verdict", "Decisions"],
        )
    )
    st.altair_chart(chart, width="stretch")


def _backlog_chart(backlog: Backlog) -> None:
    if not backlog.by_age:
        st.caption("The queue is empty.")
        return
    rows = [(age, "Flagged" if flagged else "Not flagged", number) for (age, flagged), number in backlog.by_age.items()]
    chart = (
        alt.Chart(pd.DataFrame(rows, columns=["Age", "Kind", "Memes"]), height=230)
        .mark_bar()
        .encode(
            alt.Y("Age:N", scale=alt.Scale(domain=dashboard.AGE_NAMES), title=None),
            alt.X("Memes:Q", title=None, axis=alt.Axis(tickMinStep=1)),
            _colours("Kind:N", {"Flagged": _VIOLET, "Not flagged": _GREY}),
            tooltip=["Age", "Kind", "Memes"],
        )
    )
    st.altair_chart(chart, width="stretch")


def _people(work: Work) -> None:
    st.subheader("People", anchor=False)
    rows = [
        {
            "Person": name,
            "Decisions": tally.decisions,
            "Median time": tally.median_seconds,
            "Model overruled": tally.overruled_share and 100 * tally.overruled_share,
            "Shared memes": work.agreement_by_person[name].memes,
            "Agreement": work.agreement_by_person[name].alpha,
        }
        for name, tally in sorted(work.people.items())
    ]
    formats = {"Median time": "%.1f s", "Model overruled": "%.0f%%", "Agreement": "%.2f"}
    config = {name: st.column_config.NumberColumn(format=pattern) for name, pattern in formats.items()}
    st.dataframe(rows, column_config=config, placeholder="–")
