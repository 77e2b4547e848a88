"""How large input may be. docs/data.md and docs/reading.md state the same numbers."""

MEGABYTE = 1024 * 1024

PICTURE_BYTES = 50 * MEGABYTE
PICTURE_PIXELS = 80_000_000
ANIMATION_FRAMES = 2_000
ANIMATION_PIXELS = 1_000_000_000
VIDEO_FRAME_PIXELS = 4096 * 2304
# Together they may be as large as one picture.
POST_PICTURES = 20

# Past these, a file is accepted, and the rest of it counts as unread.
VIDEO_SECONDS = 120
VIDEO_FRAMES = 4_000
VIDEO_PIXELS = 4_000_000_000
SCENES = 32
# Of a video that has to be converted before a browser can play it.
CONVERTED_SECONDS = 300
CONVERTED_FRAMES = 9_000

SOURCE_CHARACTERS = 200
ID_CHARACTERS = 500
CAPTION_CHARACTERS = 20_000
# Of one post. Further ones are counted as reports, and not kept.
REPORT_REASONS = 100
ROW_CHARACTERS = 1_000_000
COLUMNS = 2_000
NESTING = 32

# A whole JSON document, and a workbook's texts, are held in memory. CSV, JSON Lines and Parquet stream.
DOCUMENT_BYTES = 512 * MEGABYTE

ZIP_BYTES = 50 * 1024 * MEGABYTE
# Past this size, a zip may also unpack to at most so many times its own.
SMALL_ZIP_BYTES = 256 * MEGABYTE
ZIP_RATIO = 100
ZIP_FILES = 2_000_000

REGIONS = 1_000
REGION_FILE_BYTES = 64 * MEGABYTE


def size_in_words(size: int) -> str:
    megabytes = size / MEGABYTE
    return f"{megabytes / 1024:,.0f} GB" if megabytes >= 10 * 1024 else f"{megabytes:,.0f} MB"
