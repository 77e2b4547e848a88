"""Small files of the kinds that people bring."""

import io
import json
import random
import zipfile

from PIL import Image, ImageDraw, ImageFont

from memeaudit.formats.datasets import TableOptions, open_dataset


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def noise(seed, kind="PNG"):
    """A picture that resembles no other seed's."""
    blocks = Image.frombytes("RGB", (8, 8), random.Random(seed).randbytes(192))
    return encoded(blocks.resize((64, 64), Image.Resampling.BICUBIC), kind)


def captioned(text, *, size=(480, 320), mode="RGB", ground="#d0e0f0", ink="black"):
    image = Image.new(mode, size, ground)
    draw = ImageDraw.Draw(image)
    draw.text((size[0] / 2, 50), text, fill=ink, font=ImageFont.load_default(36), anchor="mm")
    draw.ellipse((60, 130, 200, 270), fill="#c04030")
    return image


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def write(folder, files):
    """`files` maps a path to its text or bytes, or to a number that stands for a picture."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        content = noise(content) if isinstance(content, int) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def zipped(folder, path, *, top=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, top + file.relative_to(folder).as_posix())
    return path


def read(path, **options):
    """The good records by id, and the others as (place, cause)."""
    with open_dataset(path, TableOptions(**options)) as dataset:
        entries = list(dataset.entries())
    bad = [
        (each.place, each.problem or each.missing_picture) for each in entries if each.problem or each.missing_picture
    ]
    good = [each.record for each in reversed(entries) if each.record and not each.missing_picture]
    return {record.id: record for record in good}, bad
