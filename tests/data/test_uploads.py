import io

import pytest

from memeaudit.db.tables.memes import Meme
from memeaudit.pages.parts import html
from memeaudit.workflows.background import jobs
from memeaudit.workflows.errors import NotFound, UserError
from memeaudit.workflows.ingest import TableOptions, uploads
from tests.data.files import noise
from tests.support import add_person, rows


def keep(workspace, user, files):
    return uploads.keep_upload(workspace, user, [(name, io.BytesIO(content)) for name, content in files])


def test_an_upload_is_previewed_mapped_imported_and_then_gone(workspace, owner):
    table = b"id,img,text,label\n1,img/1.png,one,spicy\n2,img/gone.png,two,0\n"
    upload = keep(workspace, owner, [("week 12.csv", table), ("1.png", noise(1))])
    seen = uploads.preview_upload(workspace, owner, upload, TableOptions())
    assert (seen.source, seen.total, seen.labels, seen.unknown_labels) == ("week 12", 2, {"0": 0}, ["spicy"])

    mapped = TableOptions(labels={"spicy": 1})
    first, second = uploads.preview_upload(workspace, owner, upload, mapped).rows
    assert (first.label, first.problem, "gone.png" in second.problem) == (1, None, True)
    assert rows(workspace, Meme) == []

    jobs.run(workspace, key := uploads.start_import(workspace, owner, upload, mapped, source=None))
    assert [(meme.source, meme.label, bool(meme.picture_sha256)) for meme in rows(workspace, Meme)] == [
        ("week 12", 1, True)
    ]
    assert "gone.png" in jobs.result_file(workspace, owner, key).read_text()
    uploads.forget_uploads(workspace)
    assert list(workspace.jobs.glob("upload-*")) == []


def test_an_upload_stays_in_its_folder_and_with_its_owner(workspace, owner):
    upload = keep(workspace, owner, [("../../a.png", noise(1)), ("/b.png", noise(2))])
    assert sorted(path.name for path in uploads.path_of(workspace, owner, upload).iterdir()) == ["a.png", "b.png"]
    with pytest.raises(NotFound):
        uploads.path_of(workspace, add_person(workspace, "Rae", "researcher"), upload)
    with pytest.raises(UserError, match="Two of the files"):
        keep(workspace, owner, [("a.png", noise(1)), ("a.png", noise(2)), ("m.csv", b"img\na.png")])


def test_the_preview_shows_a_posts_author_time_and_reasons(workspace, owner):
    table = b"id,text,author,posted_at,report_reason\n1,one,<b>ana,2026-03-04T10:00Z,spam|hate\n"
    seen = uploads.preview_upload(workspace, owner, keep(workspace, owner, [("posts.csv", table)]), TableOptions())
    shown = html.render("import.html", rows=seen.rows)
    assert all(part in shown for part in ("&lt;b&gt;ana", "2026-03-04 10:00 UTC", "spam, hate"))
