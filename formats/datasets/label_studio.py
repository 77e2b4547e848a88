"""Label Studio's exports: JSON has a task for each meme, while CSV and JSON-MIN have a row for each annotation."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from memeaudit.formats.datasets.columns import VOTES, is_label, is_verdict_word, match_columns, parse_label
from memeaudit.formats.errors import InputError
from memeaudit.formats.folders import Folder
from memeaudit.formats.tables.rows import Cells, Row, as_text

_USUAL_QUESTIONS = ("choice", "choices", "taxonomy")
_UPLOADED = "/data/upload/"


def task_cells(task: Cells, *_: object) -> Cells:
    try:
        cells = {"id": task.get("id"), **task["data"]}
        votes: Cells = {}
        for annotation in task.get("annotations") or []:
            if annotation.get("was_cancelled"):
                continue
            chosen, typed = _answers(annotation["result"])
            if question := match_columns(typed).get("text"):
                cells[match_columns(cells).get("text", question)] = typed.pop(question)
            if chosen:
                person = annotation.get("completed_by") or len(votes) + 1
                question = match_columns(chosen).get("label") or max(chosen, key=lambda name: _likeness(chosen[name]))
                votes[f"annotator {person['id'] if isinstance(person, dict) else person}"] = chosen.pop(question)
            cells |= chosen | typed
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError("The task is not in the form that Label Studio exports.") from error
    return _with_own_id({**cells, VOTES: votes} if votes else cells)


def row_cells(cells: Cells, *_: object) -> Cells:
    return _with_own_id({column: _unpacked(value) for column, value in cells.items()})


def has_only_a_task_number(cells: Cells) -> bool:
    data = cells.get("data")
    return not (data.get("meme_id") or data.get("id") if isinstance(data, dict) else cells.get("meme_id"))


def answer_column(sample: list[Cells]) -> str | None:
    """A flat export mixes the answers with the columns that the tasks came with, which may include an old label."""
    if "picture_sha256" in sample[0]:  # Our own tasks, whose question is `label`.
        return None
    columns = list(dict.fromkeys(column for cells in sample for column in cells))
    worded = [column for column in columns if any(is_verdict_word(cells.get(column)) for cells in sample)]
    return next(
        (column for column in columns if column in _USUAL_QUESTIONS and any(is_label(c.get(column)) for c in sample)),
        worded[0] if len(worded) == 1 else None,
    )


def one_row_per_task(rows: Iterable[Row], label_column: str | None, is_sure: bool) -> Iterator[Row]:
    """The annotators' answers become the task's votes. `is_sure` says that no other column may be the answer."""
    tasks: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.problem or not as_text(row.cells.get("id")):
            yield row
        else:
            tasks[as_text(row.cells["id"])].append(row)
    for first, *others in tasks.values():
        cells = first.cells
        if others and label_column:
            cells = cells | {
                VOTES: {
                    f"annotator {as_text(row.cells.get('annotator')) or number}": _unpacked(row.cells.get(label_column))
                    for number, row in enumerate((first, *others), start=1)
                }
            }
        yield Row(first.place, cells, None if is_sure else _rival_answers([first, *others]))


def picture_names(reference: str, folder: Folder) -> list[str]:
    if reference.startswith("/data/local-files/"):
        parts = parse_qs(urlsplit(reference).query).get("d", [""])[0].split("/")
        return ["/".join(parts[start:]) for start in range(len(parts))]
    if reference.startswith(_UPLOADED):
        stored = posixpath.basename(unquote(reference))
        name = re.sub(r"^[0-9a-f]{8}-", "", stored)
        originals = folder.pictures_by(_as_uploaded).get(_as_uploaded(name), [])
        return [stored, name, *originals] if len(originals) == 1 else [stored, name]
    return [reference]


def _as_uploaded(name: str) -> str:
    """Label Studio stores a file's name with underscores for spaces, and without brackets or other signs."""
    return re.sub(r"[^-\w.]", "", name.strip().casefold().replace(" ", "_"))


def _rival_answers(rows: list[Row]) -> str | None:
    for row in rows:
        worded = {
            column: parse_label(value) for column, value in row_cells(row.cells).items() if is_verdict_word(value)
        }
        if len(set(worded.values())) > 1 and "picture_sha256" not in row.cells:
            return f"The columns {' and '.join(worded)} give different labels. Say in the column mapping which counts."
    return None


def _answers(result: list[Cells]) -> tuple[Cells, Cells]:
    """What was chosen and what was typed, by question."""
    chosen: Cells = {}
    typed: dict[str, list[str]] = defaultdict(list)
    for part in result:
        value = part.get("value", {})  # A relation between regions has none.
        if picked := _picked(value):
            chosen[part["from_name"]] = picked
        elif isinstance(value.get("text"), list):
            typed[part["from_name"]] += value["text"]
    return chosen, {question: " ".join(texts) for question, texts in typed.items()}


def _picked(value: Cells) -> list[Any]:
    """A taxonomy's answers are paths, such as Hateful, then Religion. The step that is a label stands for its path."""
    steps = (max(path, key=_likeness) for path in value.get("taxonomy", ()) if path)
    return value.get("choices") or list(dict.fromkeys(steps))


def _likeness(answer: Any) -> tuple[bool, bool]:
    return is_verdict_word(answer), is_label(answer)


def _unpacked(value: Any) -> Any:
    """A flat export writes any answer but a single choice as JSON."""
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        is_packed = isinstance(value, str) and value.startswith(
            ('[{"taxonomy"', '{"taxonomy"', '{"choices"', '{"text"')
        )
        answer = json.loads(value) if is_packed else value
        answer = answer[0] if isinstance(answer, list) and len(answer) == 1 else answer
        return _picked(answer) or " ".join(answer.get("text") if isinstance(answer.get("text"), list) else ()) or value
    return value


def _with_own_id(cells: Cells) -> Cells:
    # Label Studio numbers its tasks itself, so a meme's own id travels under another name.
    rest = {column: value for column, value in cells.items() if column != "meme_id"}
    return {**rest, "id": cells.get("meme_id") or cells.get("id")}
