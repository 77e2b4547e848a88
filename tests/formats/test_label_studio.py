import json

import pytest

from tests.data.files import noise, read, write

HEADER = "annotation_id,annotator,lead_time,id,image,"
PICTURE = "/data/upload/3/1a2b3c4d-a.png"


def flat(tmp_path, header, *answers, **options):
    """A CSV export of one task, with a row for each annotator."""
    rows = [f"{number},{number},2.5,1,{PICTURE},{answer}\n" for number, answer in enumerate(answers, 1)]
    return read(write(tmp_path, {"e.csv": f"{HEADER}{header}\n{''.join(rows)}", "a.png": 1}) / "e.csv", **options)


def task(tmp_path, *result, image=PICTURE, files=None, **data):
    tasks = [{"id": 1, "data": {"image": image, **data}, "annotations": [{"result": result}]}]
    return read(write(tmp_path, {"e.json": json.dumps(tasks)} | (files or {"a.png": 1})))


def test_the_rows_of_several_annotators_are_one_meme_with_its_votes(tmp_path):
    records, bad = flat(tmp_path, "choice", "Not hateful", "Hateful", "Hateful")
    assert (list(records), records["1"].label, bad) == (["1"], 1, [])
    assert records["1"].extras["votes"] == {"annotator 1": 0, "annotator 2": 1, "annotator 3": 1}
    assert flat(tmp_path, "choice", "Not hateful", "Hateful")[0]["1"].label is None


@pytest.mark.parametrize(
    ("question", "answer"),
    [("choice", "Hateful"), ("verdict", "Hateful"), ("taxonomy", '"[{""taxonomy"":[[""Hateful"",""Race""]]}]"')],
)
def test_the_annotators_answer_outranks_the_label_that_the_task_came_with(tmp_path, question, answer):
    records, _ = flat(tmp_path, f"label,{question}", f"0,{answer}")
    assert (records["1"].label, records["1"].extras["label"]) == (1, "0")


def test_two_columns_that_could_be_the_answer_are_not_guessed_between(tmp_path):
    records, [(_, cause)] = flat(tmp_path, "label,verdict", "Hateful,Not hateful")
    assert (records, "label and verdict give different labels" in cause) == ({}, True)
    assert flat(tmp_path, "label,verdict", "Hateful,Not hateful", columns={"label": "verdict"})[0]["1"].label == 0


def test_a_taxonomy_gives_the_label_and_a_transcription_the_caption(tmp_path):
    records, _ = task(
        tmp_path,
        {"from_name": "kind", "value": {"taxonomy": [["Hateful", "Race"], ["Hateful", "Religion"]]}},
        {"from_name": "transcription", "value": {"text": ["as typed"]}},
        {"from_name": "notes", "value": {"text": ["not sure"]}},
        {"type": "relation"},
        caption="as m1sread",
    )
    assert (records["1"].label, records["1"].caption, records["1"].extras["notes"]) == (1, "as typed", "not sure")


def test_a_picture_is_found_under_the_name_that_it_had_before_the_upload(tmp_path):
    files = {"Shot at 10.15 (2).png": 1, "Shot at 10.15.png": 2}
    records, _ = task(tmp_path, image="/data/upload/3/1a2b3c4d-Shot_at_10.15_2.png", files=files)
    assert records["1"].picture == noise(1)
