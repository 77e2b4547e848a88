"""Pictures and short videos as people have them, turned into the upright RGB that is shown, encoded and drawn over."""

from memeaudit.formats.pictures.files import (
    COMMON_FORMATS,
    EXTENSIONS,
    PICTURE_SUFFIXES,
    PictureInfo,
    data_uri,
    in_common_format,
    inspect_parts,
    inspect_picture,
    looks_like_picture,
    open_picture,
)
from memeaudit.formats.pictures.previews import playable, preview
