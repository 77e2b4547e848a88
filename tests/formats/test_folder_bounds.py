"""Nothing outside a data set's folder is read, and input past a limit is refused within a cap on memory and time."""

import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pytest
import xlsxwriter
from PIL import Image

from memeaudit.formats import limits
from memeaudit.formats.errors import InputError
from tests.data.files import encoded, lines, noise, read, write


def manifest(*pictures):
    return lines(*({"id": str(number), "img": picture, "text": "x"} for number, picture in enumerate(pictures)))


def test_no_path_link_or_address_reaches_outside(tmp_path):
    secret = write(tmp_path, {"outside/secret.png": 1}) / "outside/secret.png"
    outward = [
        "../outside/secret.png",
        "img\\..\\..\\outside\\secret.png",
        str(secret),
        "link.png",
        "linked/secret.png",
    ]
    folder = write(tmp_path / "set", {"m.jsonl": manifest(*outward, "https://example.org/a.png"), "img/secret.png": 2})
    (folder / "link.png").symlink_to(secret)
    (folder / "linked").symlink_to(secret.parent)
    records, bad = read(folder / "m.jsonl")
    assert records == {}
    assert ["outside the data set's folder" in cause for _, cause in bad] == [True] * 5 + [False]
    assert "never fetches" in bad[-1][1]


def test_pictures_are_found_as_other_systems_name_them(tmp_path):
    names = [
        "img\\Café.PNG",
        "./img/../img/cafe\u0301.png",
        "café.png",
        "C:\\Users\\me\\img\\café.png",
        str(tmp_path / "img/café.png"),
    ]
    write(tmp_path, {"m.jsonl": manifest(*names, "twice.png"), "img/café.png": 1, "a/twice.png": 2, "b/twice.png": 3})
    records, ((_, cause),) = read(tmp_path / "m.jsonl")
    assert [record.picture for record in records.values()] == [noise(1)] * len(names)
    assert "could be a/twice.png or b/twice.png" in cause


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert len(read(tmp_path)[1]) == 1


def test_a_zip_that_names_files_outside_itself_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("../escaped.png", noise(1))
    with pytest.raises(InputError, match="outside its own folder"):
        read(tmp_path / "set.zip")


def test_a_zip_made_on_a_mac_keeps_its_accents(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        archive.writestr("cafXX.png", noise(1))
    path.write_bytes(path.read_bytes().replace(b"cafXX", "café".encode()))
    assert list(read(path)[0]) == ["café.png"]


def test_names_in_a_dos_code_page_are_not_guessed(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "set.zip", "w") as archive:
        archive.writestr("pXo.png", noise(1))
    path.write_bytes(path.read_bytes().replace(b"pXo", "pão".encode("cp850")))
    with pytest.raises(InputError, match="Unpack it"):
        read(path)


def png_claiming(width, height):
    small = noise(1)
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def zip_claiming(path, size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.png", b"x")
        archive.infolist()[0].file_size = size


UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from memeaudit.formats.datasets import open_dataset
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import inspect_picture

resource.setrlimit(resource.RLIMIT_DATA, (700 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
causes = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        with open_dataset(path) as dataset:
            for entry in dataset.entries():
                if entry.problem:
                    raise InputError(entry.problem)
                if entry.record.picture:
                    inspect_picture(entry.record.picture)
    except InputError as error:
        causes[path.name] = str(error)
print(json.dumps(causes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
def test_input_past_each_limit_is_refused_under_a_cap(tmp_path):
    frames = [Image.new("L", (2, 2), number % 2 * 255) for number in range(limits.ANIMATION_FRAMES + 1)]
    good = lines({"id": "1", "text": "fine"})
    write(
        tmp_path,
        {
            "pixels.png": png_claiming(10_000, 9_000),
            "many-pixels.png": png_claiming(100_000, 100_000),
            "frames.gif": encoded(frames[0], "GIF", save_all=True, append_images=frames[1:]),
            "caption.jsonl": good + lines({"id": "2", "text": "x" * (limits.CAPTION_CHARACTERS + 1)}),
            "row.csv": "id,text\n1,fine\n2," + "x" * 5 * limits.ROW_CHARACTERS + "\n",
            "nested.jsonl": good + '{"id": "2", "text": "x", "more": ' + "[" * 40 + "]" * 40 + "}\n",
            "bottomless.json": "[" * 500_000,
            "bytes.png": b"",
            "document.json": b"[\n" * 9,
        },
    )
    os.truncate(tmp_path / "bytes.png", 2**31)
    os.truncate(tmp_path / "document.json", 2**31)
    zip_claiming(tmp_path / "unpacked.zip", limits.ZIP_BYTES + 1)
    zip_claiming(tmp_path / "member.zip", 2 * limits.PICTURE_BYTES)
    zip_claiming(tmp_path / "ratio.zip", 2**31)
    zip_claiming(tmp_path / "unpacked.xlsx", 2**31)
    with xlsxwriter.Workbook(tmp_path / "corner.xlsx", {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("XFD5000", "far away")

    command = [sys.executable, "-c", UNDER_A_CAP, str(tmp_path)]
    root, environment = Path(__file__).parents[2], os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    causes = json.loads(subprocess.run(command, cwd=root, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    for path in tmp_path.iterdir():
        assert "limit" in causes[path.name], causes[path.name]
