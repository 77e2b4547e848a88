import json

import pytest

from memeaudit.formats.datasets import open_dataset
from memeaudit.formats.errors import InputError
from tests.data.files import lines, noise, read, write, zipped


def facts(records):
    return {id: (each.caption, each.label, each.splits) for id, each in records.items()}


def layout_of(path):
    with open_dataset(path) as dataset:
        return dataset.layout


def meme(id, text, **more):
    return {"id": id, "img": f"img/{int(id):05d}.png", "text": text, **more}


def test_hateful_memes_in_both_releases_as_a_folder_or_a_zip(tmp_path):
    files = {"img/01235.png": 1, "img/00002.png": 2, "README.md": "read me", "LICENSE.txt": "Terms, and more terms"}
    folder = write(
        tmp_path / "hm", files | {"train.jsonl": lines(meme(1235, "a", label=1)), "test.jsonl": lines(meme(2, "b"))}
    )
    for path in (folder, zipped(folder, tmp_path / "download.zip", top="hm/")):
        with open_dataset(path) as dataset:
            assert (dataset.name, dataset.layout, dataset.notices) == ("hm", "Hateful Memes", [])
        records, bad = read(path)
        assert (facts(records), bad) == ({"1235": ("a", 1, ("train",)), "2": ("b", None, ("test",))}, [])
        assert records["1235"].picture == noise(1)


def test_woah_alone_gives_labels_and_classes(tmp_path):
    row = meme(
        1235, "a", set_name="dev_seen", gold_hate=["hateful"], gold_pc=["race", "sex"], gold_attack=["attack_empty"]
    )
    records, _ = read(
        write(tmp_path, {"img/01235.png": 1, "annotations/dev_seen.json": lines(row | {"pc": [["race"], ["sex"]]})})
    )
    assert facts(records) == {"1235": ("a", 1, ("dev_seen",))}
    assert (records["1235"].extras["groups"], records["1235"].extras["pc"]) == (["race", "sex"], [["race"], ["sex"]])


def test_mmhs_has_votes_posts_and_splits(tmp_path):
    def tweet(*labels):
        links = {"tweet_url": "https://example.org/t", "img_url": "https://example.org/p.jpg"}
        return {"tweet_text": "a post", "labels": labels, "labels_str": ["x"] * len(labels), **links}

    files = {
        "MMHS150K_GT.json": json.dumps(
            {"1114679353714016256": tweet(1, 1, 0), "2": tweet(0, 0, 4), "3": tweet(1, 2, 3)}
        ),
        "splits/train_ids.txt": "1114679353714016256\n3\n",
        "splits/val_ids.txt": "2\n",
        "img_txt/2.json": json.dumps({"img_text": "printed"}),
        "hatespeech_keywords.txt": "text\nimage\n",
    }
    records, bad = read(write(tmp_path, files | {f"img_resized/{id}.jpg": 1 for id in ("1114679353714016256", 2, 3)}))
    assert bad == []
    assert facts(records) == {
        "1114679353714016256": ("", 1, ("train",)),
        "2": ("printed", 0, ("val",)),
        "3": ("", 1, ("train",)),
    }
    first = records["1114679353714016256"]
    assert (first.post, first.link) == ("a post", "https://example.org/t")
    assert (list(first.extras["votes"].values()), first.extras["groups"]) == ([1, 1, 0], ["race"])


def test_harmeme_merges_the_levels_and_takes_version_one(tmp_path):
    def row(id, *labels):
        return {"id": id, "image": f"{id}.png", "text": "A\nb", "labels": labels}

    files = {
        "annotations/train_v1.jsonl": lines(row("a", "very harmful", "society"), row("b", "not harmful"), row("c")),
        "annotations/train_v0.jsonl": lines(row("d", "not harmful")),
        "annotations/target_train.jsonl": lines(row("a", "society")),
    }
    records, bad = read(write(tmp_path, files | {f"harmeme_images_us_pol/{id}.png": 1 for id in "abcd"}))
    assert ({id: each.label for id, each in records.items()}, bad) == ({"a": 1, "b": 0, "c": None}, [])
    assert records["a"].extras == {"harm": "very harmful", "target": "society"}


def test_multioff_reports_its_missing_picture(tmp_path):
    header = "image_name,sentence,label\n"
    files = {
        "Split Dataset/Training_meme_dataset.csv": header + "a.png,one,Non-offensiv\n",
        "Split Dataset/Testing_meme_dataset.csv": header + "b.png,two,offensive\ngone.png,three,offensive\n",
    }
    records, bad = read(write(tmp_path, files | {"Labelled Images/a.png": 1, "Labelled Images/b.png": 2}))
    assert facts(records) == {"a.png": ("one", 0, ("train",)), "b.png": ("two", 1, ("test",))}
    assert bad == [("line 3", "The picture gone.png is not in the data set's folder.")]


def test_memotion_prefers_corrected_text_and_joins_its_test_labels(tmp_path):
    files = {
        "labels.csv": ",image_name,text_ocr,text_corrected,humour,offensive\n"
        "0,a.jpg,0cr,ocr,funny,slight\n1,b.jpg,raw,,not_funny,not_offensive\n",
        "reference.csv": "original_name,image_url,image_name\nx,https://example.org,a.jpg\n",
        "2000_testdata.csv": "Image_name,Image_URL,OCR_extracted_text,corrected_text\nc.jpg,https://example.org,t3st,test\n",
        "Meme_groundTruth.csv": "Image_name,Image_URL,Labels\nc.jpg,https://example.org,-1_0010_0020\n",
    }
    records, bad = read(write(tmp_path, files | {"images/a.jpg": 1, "images/b.jpg": 2, "2000_data/c.jpg": 3}))
    assert (facts(records), bad) == (
        {"a.jpg": ("ocr", 1, ()), "b.jpg": ("raw", 0, ()), "c.jpg": ("test", 1, ("test",))},
        [],
    )
    assert (records["a.jpg"].extras["humour"], records["a.jpg"].extras["offensive"]) == ("funny", "slight")


def test_mami_joins_labels_that_have_no_header(tmp_path):
    files = {
        "TRAINING/training.csv": "\ufefffile_name\tmisogynous\tshaming\tstereotype\tobjectification\tviolence\t"
        'Text Transcription\r\n1.jpg\t1\t0\t1\t0\t0\t"so" she said, twice\r\n',
        "test/Test.csv": "\ufefffile_name\tText Transcription\r\n2.jpg\ttwo\r\n3.jpg\tthree\r\n",
        "test_labels.txt": "2.jpg\t1\t1\t0\t0\t1\r\n3.jpg\t0\t0\t0\t0\t0\r\n",
    }
    records, bad = read(write(tmp_path, files | {"TRAINING/1.jpg": 1, "test/2.jpg": 2, "test/3.jpg": 3}))
    assert bad == []
    assert facts(records) == {
        "1.jpg": ('"so" she said, twice', 1, ("train",)),
        "2.jpg": ("two", 1, ("test",)),
        "3.jpg": ("three", 0, ("test",)),
    }
    assert records["2.jpg"].extras["attacks"] == ["shaming", "violence"]


def test_image_folders_with_metadata_may_reuse_names_across_splits(tmp_path):
    files = {
        "train/metadata.csv": "file_name,text,label\n1.png,one,1\n1.png,same picture,0\n",
        "validation/metadata.jsonl": lines({"file_name": "1.png", "text": "two", "label": 0}),
    }
    records, bad = read(write(tmp_path, files | {"train/1.png": 1, "validation/1.png": 2}))
    assert (layout_of(tmp_path), bad) == ("Hugging Face image folder", [])
    assert sorted(facts(records).values()) == [
        ("one", 1, ("train",)),
        ("same picture", 0, ("train",)),
        ("two", 0, ("val",)),
    ]


def test_folders_named_as_classes_give_labels_and_other_folders_do_not(tmp_path):
    records, _ = read(
        write(tmp_path / "a", {"test/hateful/1.png": 1, "train/not_hateful/1.png": 2, "test/hateful/x": 3})
    )
    assert sorted(facts(records).items()) == [
        ("test/hateful/1.png", (None, 1, ("test",))),
        ("test/hateful/x", (None, 1, ("test",))),
        ("train/not_hateful/1.png", (None, 0, ("train",))),
    ]
    records, _ = read(write(tmp_path / "b", {"0/1.png": 1, "cats/2.PNG": 2, "._2.png": b"x", "__MACOSX/3.png": b"x"}))
    assert {id: (each.label, each.extras["folder"]) for id, each in records.items()} == {
        "0/1.png": (None, "0"),
        "cats/2.PNG": (None, "cats"),
    }


def test_a_table_that_only_resembles_a_layout_is_not_misread(tmp_path):
    files = {"a.csv": "file_name,Text Transcription,label\n1.png,x,1\n", "1.png": 1}
    assert read(write(tmp_path, files) / "a.csv")[0]["1.png"].label == 1
    votes = lines({"id": "1", "image": "1.png", "text": "x", "labels": [1, 0, 0]})
    assert "unknown" in read(write(tmp_path, {"b.jsonl": votes}) / "b.jsonl")[1][0][1]


def test_ids_may_name_the_pictures(tmp_path):
    records, _ = read(write(tmp_path, {"labels.csv": "id,label\n17,1\n", "pictures/17.jpg": 1}))
    assert (records["17"].picture, records["17"].label) == (noise(1), 1)


def test_a_broken_manifest_is_not_passed_over_in_favour_of_its_pictures(tmp_path):
    with pytest.raises(InputError, match=r"memes\.json: .*not valid JSON"):
        read(write(tmp_path, {"memes.json": "[{", "img/1.png": 1}))
    with pytest.raises(InputError, match="no header"):
        read(write(tmp_path / "bare", {"memes.csv": "1.png,hallo\n1.png,tag\n", "img/1.png": 1}))


def test_the_column_of_pictures_is_known_by_its_values_and_unknown_columns_are_pointed_out(tmp_path):
    write(tmp_path, {"memes.csv": "Bild,Spruch\n1.png,hallo\n", "img/1.png": 1})
    assert read(tmp_path)[0]["1.png"].extras == {"Spruch": "hallo"}
    with open_dataset(tmp_path) as dataset:
        assert "If it is among Spruch" in dataset.notices[0]


def test_label_studio_gives_each_annotators_vote(tmp_path):
    def answer(person, choice, **more):
        result = [
            {"from_name": "topic", "value": {"choices": ["Cats"]}},
            {"from_name": "verdict", "value": {"choices": [choice]}},
        ]
        return {"completed_by": person, "result": result, **more}

    tasks = [
        {
            "id": 1,
            "data": {"image": "/data/upload/3/0a1b2c3d-a%20b.png", "caption": "one"},
            "annotations": [answer(1, "Hateful"), answer(2, "Hateful"), answer(3, "Not hateful")],
        },
        {
            "id": 2,
            "data": {"image": "/data/local-files/?d=memes/img/b.png", "caption": "two"},
            "annotations": [answer(1, "Hateful"), answer(2, "Not hateful"), answer(3, "Hateful", was_cancelled=True)],
        },
    ]
    records, bad = read(write(tmp_path, {"project.json": json.dumps(tasks), "a b.png": 1, "img/b.png": 2}))
    assert (facts(records), bad) == ({"1": ("one", 1, ()), "2": ("two", None, ())}, [])
    assert records["1"].extras == {"topic": ["Cats"], "votes": {"annotator 1": 1, "annotator 2": 1, "annotator 3": 0}}


def notices_of(path):
    with open_dataset(path) as dataset:
        list(dataset.entries())
        return " ".join(dataset.notices + dataset.closing_notices())


def test_class_folders_give_labels_at_any_depth_and_beside_other_folders(tmp_path):
    write(tmp_path, {"hateful/train/1.png": 1, "Not hateful/1.png": 2, "unsure/1.png": 3})
    assert facts(read(tmp_path)[0]) == {
        "hateful/train/1.png": (None, 1, ("train",)),
        "Not hateful/1.png": (None, 0, ()),
        "unsure/1.png": (None, None, ()),
    }
    assert "in unsure get no label" in notices_of(tmp_path)


@pytest.mark.parametrize("folders", ["0 1 2", "f m n t", "de no", "driving_test_memes cats"])
def test_parts_of_a_collection_are_neither_classes_nor_splits(tmp_path, folders):
    records, _ = read(write(tmp_path, {f"{name}/1.png": 1 for name in folders.split()}))
    assert set(facts(records).values()) == {(None, None, ())}


def test_three_folders_may_use_the_same_file_names(tmp_path):
    for number, split in enumerate(("train", "validation", "test")):
        write(tmp_path / split, {"metadata.csv": "file_name,label\n1.png,0\n", "1.png": number})
    records, bad = read(tmp_path)
    assert (sorted(records), bad) == (["test/1.png", "train/1.png", "validation/1.png"], [])


def test_posts_without_ids_or_captions_stay_apart(tmp_path):
    records, bad = read(write(tmp_path, {"m.csv": "post,label\none,0\ntwo,0\nthree,1\n"}))
    assert (len(records), bad) == (3, [])


def test_a_third_row_must_agree_with_the_label_that_the_second_gave(tmp_path):
    _, [(place, cause)] = read(write(tmp_path, {"m.csv": "id,text,label\n1,a,\n1,a,1\n1,a,0\n"}))
    assert (place, "another label" in cause) == ("line 4", True)


def test_a_picture_that_was_downloaded_from_its_address_is_used(tmp_path):
    addresses = [
        "s3://bucket/memes/a%20b.png?v=1",
        "https://example.org/1/image.png",
        "https://example.org/2/image.png",
    ]
    table = lines(*({"id": str(number), "image": address} for number, address in enumerate(addresses)))
    records, bad = read(write(tmp_path, {"m.jsonl": table, "a b.png": 1, "image.png": 2}))
    assert {id: record.picture for id, record in records.items()} == {"0": noise(1)}
    assert ["Several addresses" in cause for _, cause in bad] == [True, True]


@pytest.mark.parametrize("names", [("", "b.png", "c.png"), ("a", "b", "c"), ("gone", "b", "c")], ids=str)
@pytest.mark.parametrize("column", ["Bild", "id"])
def test_a_sheet_is_not_passed_over_for_its_first_cell_or_for_missing_endings(tmp_path, names, column):
    table = f"{column};text;Urteil\n" + "".join(f"{name};words {name};0\n" for name in names)
    folder = write(tmp_path / "set", {"liste.csv": table, "img/a.png": 1, "img/b.png": 2, "img/c.png": 3, "0.png": 4})
    records, _ = read(zipped(folder, tmp_path / "set.zip"))
    assert {(each.caption, each.picture) for each in records.values()} >= {(f"words {names[2]}", noise(3))}
    assert "Pictures left out, as no usable row names them: 0.png" in notices_of(folder)


def test_any_table_of_a_folder_can_be_mapped(tmp_path):
    write(tmp_path, {"liste.csv": "Bild,Spruch\na,eins\nx,zwei\ny,drei\n", "a.png": 1})
    with open_dataset(tmp_path) as dataset:
        assert (dataset.layout, dataset.columns) == ("Folder of pictures", ["Bild", "Spruch"])
    assert len(read(tmp_path, columns={"text": "Spruch"})[0]) == 3
    write(tmp_path, {"more.csv": "img,text\na.png,other\n"})
    records, _ = read(tmp_path, columns={"picture": "Bild", "text": "Spruch"})
    assert sorted((each.caption, each.picture) for each in records.values()) == [
        ("eins", noise(1)),
        ("other", noise(1)),
    ]
