import csv
import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from memeaudit.formats.datasets import open_dataset
from memeaudit.formats.errors import InputError
from memeaudit.formats.tables.writing import escape_formula, unescape_formula, write_table
from tests.data.files import lines, noise, read, write

ROWS = [("01235", 'a, b; "c"\nd', 1), ("1e5", "NA", 0), ("7", "größer", None)]
OBJECTS = [dict(zip(("id", "text", "label"), row, strict=True)) for row in ROWS]


def delimited(separator=",", end="\n", header=("id", "text", "label"), labels=("0", "1"), **options):
    text = io.StringIO(newline="")
    rows = [(id, caption, "" if label is None else labels[label]) for id, caption, label in ROWS]
    csv.writer(text, delimiter=separator, lineterminator=end, **options).writerows([header, *rows])
    return text.getvalue()


def contents(records):
    return sorted((record.id, record.caption, record.label) for record in records.values())


FORMS = {
    "commas.csv": delimited(),
    "semicolons.csv": delimited(";", "\r\n"),
    "tabs.csv": delimited("\t"),
    "bars.txt": delimited("|"),
    "old-mac.csv": delimited(end="\r", quoting=csv.QUOTE_ALL),
    "marked.CSV": "\ufeff" + delimited(),
    "titled.csv": "Caption\nExported on 1 May, by us, for you, at last\n\n" + delimited(";"),
    "hinted.csv": "sep=;\n" + delimited(";"),
    "gaps.csv": delimited() + ",,\n\n  \nid,text,label\n",
    "trailing.csv": delimited(end="\0\n").replace("\0", ","),
    "names.csv": delimited(header=("Meme ID", "CAPTION", "Is hateful"), labels=("No", " YES ")),
    "floats.csv": delimited(labels=("0.0", "1.0")),
    "words.tsv": delimited("\t", labels=("Not-Hateful", "hateful")),
    "lines.jsonl": "\ufeff" + lines(*OBJECTS).replace("\n", "\r\n\r\n"),
    "lines.json": lines(*OBJECTS),
    "list.jsonl": json.dumps(OBJECTS, indent=2),
    "wrapped.json": json.dumps({"info": {"year": 2020}, "memes": OBJECTS}),
    "compact.json": '{"memes": [\n' + ",\n".join(map(json.dumps, OBJECTS)) + "\n]}",
    "keyed.json": json.dumps({id: {"text": text, "label": label} for id, text, label in ROWS}),
    "frame.json": pd.DataFrame(OBJECTS).to_json(),
    "columns.json": json.dumps(pd.DataFrame(OBJECTS).to_dict("list")),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_usual_form_gives_the_same_memes(tmp_path, name):
    records, bad = read(write(tmp_path, {name: FORMS[name]}) / name)
    assert (contents(records), bad) == (sorted(ROWS), [])


def test_a_workbook_is_read_below_its_title_and_past_a_sheet_of_notes(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "memes.xlsx") as workbook:
        workbook.add_worksheet("Notes").write_column("A1", ["Read me", "Labels are 0 or 1"])
        sheet = workbook.add_worksheet("Memes")
        sheet.write("B2", "Week 12")
        for number, row in enumerate(
            [("ID", "Text", "Label"), *ROWS[:2], (7, "größer"), (2e18, "rounded", 0)], start=4
        ):
            sheet.write_row(number, 1, row)
        sheet.write(5, 1, 1235, workbook.add_format({"num_format": "00000"}))
    records, ((place, cause),) = read(tmp_path / "memes.xlsx")
    assert contents(records) == sorted(ROWS)
    assert place == "sheet Memes, row 9"
    assert "lost its last digits" in cause


def test_parquet_may_hold_its_pictures_and_number_its_classes(tmp_path):
    table = pa.table(
        {
            "image": [{"bytes": noise(1), "path": "a.png"}, {"bytes": noise(2), "path": None}],
            "label": [0, 1],
            "mask": [b"x", b"y"],
        }
    )
    features = {"info": {"features": {"label": {"names": ["hateful", "not_hateful"], "_type": "ClassLabel"}}}}
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps(features)}), tmp_path / "train-0.parquet")
    records, _ = read(tmp_path)
    assert {(each.picture, each.label, each.splits) for each in records.values()} == {
        (noise(1), 1, ("train",)),
        (noise(2), 0, ("train",)),
    }


def test_a_stray_quote_or_byte_costs_only_its_own_row(tmp_path):
    content = b'id,text\n1,"never closed\n2,fine\n3,"also, fine"\n4,too,many\n5,caf\xe9\n6,last\n'
    records, bad = read(write(tmp_path, {"m.csv": content}) / "m.csv")
    assert sorted(records) == ["2", "3", "6"]
    assert [place for place, _ in bad] == ["line 2", "line 5", "line 6"]
    for (_, cause), word in zip(bad, ["quote", "3 cells", "UTF-8"], strict=True):
        assert word in cause


@pytest.mark.parametrize(("name", "content"), [("m.csv", delimited()), ("m.jsonl", lines(*OBJECTS))])
def test_another_encoding_is_asked_for_and_never_guessed(tmp_path, name, content):
    path = write(tmp_path, {name: content.encode("utf-16")}) / name
    with pytest.raises(InputError, match="not UTF-8"):
        read(path)
    assert contents(read(path, encoding="utf-16")[0]) == sorted(ROWS)


def test_columns_and_labels_can_be_mapped(tmp_path):
    path = write(tmp_path, {"m.csv": "Liste\nNummer;Spruch;Urteil;text\n1;hallo;böse;x\n2;tag;0;y\n"}) / "m.csv"
    columns = {"id": "Nummer", "text": "spruch", "label": "Urteil"}
    records, _ = read(path, columns=columns, labels={"Böse": 1, "0": None})
    assert contents(records) == [("1", "hallo", 1), ("2", "tag", None)]
    assert records["1"].extras == {"text": "x"}
    with pytest.raises(InputError, match='no column "Satz"'):
        read(path, columns={"text": "Satz"})


def test_the_post_its_link_and_its_reports_are_recognised_and_odd_ones_kept(tmp_path):
    content = "id,text,Post text,Permalink,Report count\n1,a,look,https://example.org/1,1 200\n2,b,,javascript:x,many\n"
    records, _ = read(write(tmp_path, {"m.csv": content}) / "m.csv")
    assert (records["1"].post, records["1"].link, records["1"].reports) == ("look", "https://example.org/1", 1200)
    assert (records["2"].link, records["2"].extras) == (None, {"Permalink": "javascript:x", "Report count": "many"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", "", "no rows"),
        ("m.csv", "a,b\n1,2\n", "Its columns are a, b"),
        ("m.csv", "id,proba,label\n1,0.2,0\n", "predictions"),
        ("m.json", '[{"id": 1,\n"text": }]', "line 2"),
        ("m.xlsx", "id,text\n", "not a workbook"),
        ("m.parquet", "id,text\n", "not Parquet"),
        ("m.zip", "id,text\n", "not a zip"),
        ("m.docx", "id,text\n", "not a picture, a zip or a table"),
    ],
)
def test_a_file_of_no_use_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path, {name: content}) / name)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(list(FORMS)), st.integers(0, 200), st.binary(max_size=3), st.integers(0, 5))
def test_a_damaged_table_never_crashes_the_reader(tmp_path_factory, name, place, inserted, cut):
    content = FORMS[name].encode()
    path = write(tmp_path_factory.getbasetemp(), {name: content[:place] + inserted + content[place + cut :]}) / name
    try:
        records, bad = read(path)
    except InputError as error:
        assert name in str(error)
    else:
        assert records or bad


@settings(derandomize=True)
@given(st.text("'=+-@ \t\ra"))
def test_the_escape_leaves_no_formula_and_is_undone(text):
    assert not escape_formula(text).lstrip(" ").startswith(("=", "+", "-", "@"))
    assert unescape_formula(escape_formula(text)) == text


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, suffix):
    def rows():
        yield {"id": "1"}
        raise OSError(28, "No space left on device")

    path = write(tmp_path, {f"out{suffix}": "earlier"}) / f"out{suffix}"
    with pytest.raises(InputError, match="No space"):
        write_table(path, {"id": str}, rows())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_half_an_emoji_is_replaced_while_a_byte_that_does_not_decode_is_refused(tmp_path):
    texts = [rb"day \ud83d", rb"\udc80\ud83d\ude00", rb"\\ud83d", b"caf\xe9"]
    content = b"".join(b'{"id": "%d", "text": "%s"}\n' % each for each in enumerate(texts))
    records, [(place, _)] = read(write(tmp_path, {"m.jsonl": content}) / "m.jsonl")
    assert ([caption for _, caption, _ in contents(records)], place) == (
        ["day \ufffd", "\ufffd😀", r"\ud83d"],
        "line 4",
    )


def test_sheets_named_as_splits_give_them_and_unread_sheets_are_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "memes.xlsx") as workbook:
        for title, header in (("Train", ["id", "text"]), ("Test", ["id", "text"]), ("More", ["Nr", "Spruch"])):
            sheet = workbook.add_worksheet(title)
            sheet.write_row("A1", header)
            sheet.write_row("A2", [title, "words"])
    assert {id: each.splits for id, each in read(path)[0].items()} == {"Train": ("train",), "Test": ("test",)}
    with open_dataset(path) as dataset:
        assert dataset.notices[-1].endswith(": More.")


def test_a_missing_value_is_no_split_and_infinity_is_not_missing(tmp_path):
    rows = lines({"id": 1, "text": "a", "split": "N/A"}, {"id": 2, "text": "b", "label": float("inf")})
    records, [(_, cause)] = read(write(tmp_path, {"m.jsonl": rows}))
    assert (records["1"].splits, '"Infinity" is unknown' in cause) == ((), True)
