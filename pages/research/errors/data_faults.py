"""The tabs on faults of the data: labels that are likely wrong, and repeats across splits."""

from dataclasses import replace

import streamlit as st

from memeaudit.pages.parts import layout
from memeaudit.pages.parts.text import counted
from memeaudit.pages.research.errors.url_state import current_url, open_gallery
from memeaudit.pages.research.errors.widgets import download_link, offer_review, show_memes, show_table
from memeaudit.workflows.audit import focus, repeats
from memeaudit.workflows.audit.study import Study, Training, open_study
from memeaudit.workflows.permissions import Person

_FIRST_TO_SEND = 24


def render_labels(study: Study, user: Person) -> None:
    # A version agrees with the labels that it learnt, right or wrong, so those scores must not count.
    study = open_study(study.cases.workspace, user, replace(study.question, training=Training.OUT_OF_FOLD))
    if not (keys := focus.likely_mislabelled(study)):
        layout.empty(
            user, "No label looks wrong", "The version confidently contradicts none. Try another, or more memes."
        )
        return
    st.caption(
        "Labels that the version confidently contradicts without having learnt them, the surest first. "
        "Relabelling only a version's errors flatters it, so measure with the imported labels too."
    )
    first = keys[:_FIRST_TO_SEND]
    label = f"Send the first {len(first)} to review" if len(first) < len(keys) else "Send them to review"
    download = ("label-errors.csv", {"training": Training.OUT_OF_FOLD})
    show_memes(study, user, "Likely label errors", keys, download, more=lambda: offer_review(study, user, first, label))


def render_repeats(study: Study, user: Person) -> None:
    found = repeats.find(study)
    if found.empty:
        layout.empty(user, "No repeats across splits", "No split shares a caption or a picture with another.")
        return
    summary = repeats.summary(found)
    names = (summary["Split"] + "/" + summary["Also in"] + "/" + summary["Same"]).tolist()
    with layout.row():
        st.caption(
            f"{counted(found.key.nunique(), 'meme')} with the caption or the very picture of a meme in another split. "
            "They make a test easier than it looks. Click a row to see each beside its twin."
        )
        download_link(study, "repeat-counts.csv")
    show_table(summary, "Repeats", on_pick=lambda row: open_gallery({"repeats": names[row.name]}))
    split, other, same = summary.iloc[names.index(current_url().choice("repeats", names)), :3]
    shown = found[(found["Split"] == split) & (found["Also in"] == other) & (found["Same"] == same)]
    notes = {key: f"{other} · {name}" for key, name in zip(shown.twin_key, shown.Twin, strict=True)}
    notes |= {key: f"{split} · {name}" for key, name in zip(shown.key, shown.Meme, strict=True)}
    keys = shown[["key", "twin_key"]].to_numpy().ravel().tolist()
    show_memes(study, user, f"Same {same.lower()} in {split} and {other}", keys, ("repeats.csv", {}), notes=notes)
