"""Finding memes, looking at them and fixing their captions."""

from memeaudit.db.memes import MemeFilter
from memeaudit.db.tables.memes import CaptionOrigin, LabelOrigin, Status
from memeaudit.workflows.memes.authors import namesakes_note, posts_of
from memeaudit.workflows.memes.browsing import allowed, browse, checked, count
from memeaudit.workflows.memes.editing import fix_caption
from memeaudit.workflows.memes.lookup import (
    any_exist,
    check_names,
    get,
    language_codes,
    named,
    reason_kinds,
    resolve,
    source_names,
    split_names,
)
from memeaudit.workflows.memes.pictures import picture_as_video, picture_hash, picture_preview
from memeaudit.workflows.memes.viewing import MemeView, view, view_many, views
