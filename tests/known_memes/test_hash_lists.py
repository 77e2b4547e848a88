import hashlib
import json

import numpy as np
import pdqhash
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageOps

from memeaudit.formats import pdq
from memeaudit.formats.errors import InputError
from memeaudit.formats.pictures import open_picture
from memeaudit.workflows.errors import Forbidden
from memeaudit.workflows.known_memes import hash_lists
from memeaudit.workflows.review import referrals
from memeaudit.workflows.review.deciding import Verdict, decide
from tests.known_memes.printed import add_printed, catch_up, file_of, picture
from tests.support import add_meme, add_person, stored

ONE, OTHER = "0f" * 32, "3c" * 32


def reference_hash(image):
    return f"{int(''.join(map(str, pdqhash.compute(np.asarray(image))[0])), 2):064x}"


@pytest.mark.parametrize(
    "text",
    [
        f"{ONE}\r\n\r\n{OTHER.upper()}\r\n{ONE}",
        f"# shared on Monday\npdq {ONE}\npdq {OTHER}\n",
        f"sha256,hash,quality\n{'f' * 64},{ONE},100\n{'e' * 64},{OTHER},90\n",
        json.dumps([{"pdq": ONE}, {"pdq": OTHER}]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_are_read_as_teams_write_them(text, encoding):
    assert pdq.read_hash_list(text.encode(encoding)) == pdq.ParsedHashList(bytes.fromhex(ONE + OTHER), [])


def test_what_is_no_pdq_hash_is_named():
    assert pdq.read_hash_list(f"{ONE[:-1]}\n{ONE}\n{OTHER}0\n{'0' * 64}".encode()).skipped_lines == [1, 3, 4]
    assert pdq.read_hash_list(f"hash\npending\n{ONE}".encode()).skipped_lines == [2]
    sums = [hashlib.sha256(bytes([each])).hexdigest() for each in range(200)]
    for text in ("\n".join(sums), json.dumps(sums)):
        with pytest.raises(InputError, match="SHA-256"):
            pdq.read_hash_list(text.encode())
    indented = json.dumps([{"id": "e" * 64, "sha256": "f" * 64, "pdq": ONE}], indent=1)
    assert pdq.read_hash_list(indented.encode()).hashes.hex() == ONE
    with pytest.raises(InputError, match="no PDQ hash"):
        pdq.read_hash_list(file_of(picture()))


@given(st.binary(min_size=32, max_size=32), st.permutations(range(256)), st.sampled_from([0, 31, 32, 256]))
def test_a_match_is_within_31_bits(own, bits, distance):
    other = (int.from_bytes(own) ^ sum(1 << bit for bit in bits[:distance])).to_bytes(32)
    assert pdq.matches(own, other) == (distance <= 31)


def test_a_list_flags_earlier_and_later_memes_until_it_is_removed(workspace, run, tmp_path, monkeypatch):
    monkeypatch.setattr(hash_lists, "_SWEPT", 1)
    keys = [add_printed(workspace, file_of(picture(ground=2))), add_printed(workspace)]
    catch_up(workspace)
    (file := tmp_path / "partners.txt").write_text(f"{reference_hash(picture())}\nnonsense\n")
    assert "starting with line 2" in run("hashes", "import", file).stderr
    keys.append(add_printed(workspace, file_of(ImageOps.mirror(picture()))))
    catch_up(workspace)
    found = [stored(workspace, key) for key in keys]
    assert [(meme.flagged, meme.label) for meme in found] == [(False, None), (True, None), (True, None)]
    assert "already a list" in run("hashes", "import", file, exits=1).stderr
    run("hashes", "import", file, "--replace")
    assert [(each["name"], each["matches"]) for each in json.loads(run("hashes", "list", "--json").stdout)] == [
        ("partners", 2)
    ]
    run("hashes", "remove", "partners")
    assert not any(stored(workspace, key).flagged for key in keys)


def test_the_export_holds_only_pictures_that_the_team_judged_hateful(workspace, owner, run):
    hateful, hidden, harmless = (add_printed(workspace, file_of(picture(ground=each))) for each in (1, 2, 3))
    add_printed(workspace, file_of(picture(ground=4)), label=1)
    typed = add_meme(workspace, "a typed caption", picture=file_of(picture("", 5)))
    for key in (hateful, hidden, harmless, typed):
        decide(workspace, owner, key, Verdict.NOT_HATEFUL if key == harmless else Verdict.HATEFUL)
    referrals.quarantine(workspace, owner, hidden)
    assert run("hashes", "export").stdout == reference_hash(open_picture(file_of(picture()))) + "\n"
    with pytest.raises(Forbidden):
        hash_lists.export(workspace, add_person(workspace, "ana"))
