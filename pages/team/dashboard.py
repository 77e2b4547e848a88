"""The Dashboard page."""

from collections import Counter
from datetime import UTC, datetime

import altair as alt
import pandas as pd
import streamlit as st

from memeaudit.pages import navigation
from memeaudit.pages.parts import layout
from memeaudit.pages.parts.text import ACCENT_COLOUR, BENIGN_COLOUR, HATEFUL_COLOUR, LABELS, counted, local
from memeaudit.workflows import memes
from memeaudit.workflows.permissions import Person
from memeaudit.workflows.priority import gains
from memeaudit.workflows.team import dashboard
from memeaudit.workflows.team.dashboard import Backlog, TeamActivity
from memeaudit.workflows.team.misses import FEWEST_CHECKED
from memeaudit.workflows.workspace import Workspace

_PERIODS = {"24 hours": 1, "7 days": 7, "30 days": 30, "All time": None}
_GREY = "#9a9bb0"


def render(workspace: Workspace, user: Person) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        with st.container():
            layout.heading("Dashboard", "The backlog, the team's work, and what the model misses.")
        period = layout.switch("Period", list(_PERIODS), default="7 days")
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
    learning = st.container()
    if work.people:
        _people(work)
    if work.agreement_by_question:
        _questions(work)
    with learning:  # Last, since it takes the longest.
        _learning(gains.of_workspace(workspace, user))


def _figure(value: float | None, pattern: str) -> str:
    return "–" if value is None else pattern.format(value)


def _age(moment: datetime) -> str:
    minutes = int((datetime.now(UTC) - moment).total_seconds() / 60)
    size, unit = next((each for each in [(1440, "day"), (60, "hour")] if minutes >= each[0]), (1, "minute"))
    return counted(minutes // size, unit)


def _headlines(backlog: Backlog, work: TeamActivity) -> None:
    team, misses = work.team, work.misses
    oldest = f"Oldest: {_age(backlog.oldest)}. " if backlog.oldest else ""
    missed = f"It shows once {FEWEST_CHECKED} of the randomly drawn cards are decided."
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


def _learning(learnt: gains.LearningGains) -> None:
    left, right = st.columns([3, 2])
    with left.container(border=True, height="stretch", gap="xxsmall"):
        if savings := learnt.savings:
            st.metric("Decisions saved by the learned order", f"About {savings.saved:,}" if savings.saved else "None")
            st.caption(
                f"The team found {counted(savings.found, 'hateful meme')} among the last {savings.decided:,} that it "
                f"decided. In the order of the score alone, it would have found about {savings.found_by_score:,.0f}."
            )
        else:
            st.metric("Decisions saved by the learned order", "–")
            st.caption(f"The queue learns from each decision. This shows after {gains.FEWEST_DECISIONS} of them.")
    with right.container(border=True, height="stretch", gap="xxsmall"):
        if case := learnt.retraining:
            st.metric("Would retraining pay?", "Probably" if case.pays else "Not yet")
            st.caption(
                f"On {case.decided:,} new verdicts, the active version has an AUROC of {case.version_auroc:.2f}. "
                f"Learning from the decisions gives {case.learned_auroc:.2f}."
            )
            if case.pays:
                st.page_link(navigation.page("models"), label="Train a new version", icon=":material/arrow_forward:")
        else:
            st.metric("Would retraining pay?", "–")
            st.caption(f"This needs {gains.FEWEST_OF_EACH_LABEL} new verdicts of each kind since the active version.")


def _colours(field: str, colours: dict[str, str]) -> alt.Color:
    scale = alt.Scale(domain=list(colours), range=list(colours.values()))
    return alt.Color(field, scale=scale, legend=alt.Legend(orient="bottom", title=None))


def _decisions_chart(work: TeamActivity) -> None:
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
            _colours("Kind:N", {"Flagged": ACCENT_COLOUR, "Not flagged": _GREY}),
            tooltip=["Age", "Kind", "Memes"],
        )
    )
    st.altair_chart(chart, width="stretch")


def _people(work: TeamActivity) -> None:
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


def _questions(work: TeamActivity) -> None:
    st.subheader("Agreement on the questions", anchor=False)
    rows = [
        {"Question": title, "Shared memes": found.memes, "Agreement": found.alpha}
        for title, found in work.agreement_by_question.items()
    ]
    st.dataframe(rows, column_config={"Agreement": st.column_config.NumberColumn(format="%.2f")}, placeholder="–")
