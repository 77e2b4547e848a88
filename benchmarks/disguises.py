"""What people do to a meme when they post it again. `TUNING` was used to set thresholds, and `HELD_OUT` never was."""

import io
from collections.abc import Callable
from random import Random

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from memeaudit.formats.rendering import FONT_FILE

type Disguise = Callable[[Image.Image, Random], Image.Image]

HANDLES = ("@dank.daily", "memehub.net", "fb.com/lolpage", "@the_real_joker", "made with MemeApp", "iLaugh.co")
CHAT = ("look what I found", "this is so true", "who made this", "sending it to everyone", "no way haha", "same here")


def saved(picture: Image.Image, kind: str, quality: int) -> Image.Image:
    picture.save(encoded := io.BytesIO(), kind, quality=quality)
    return Image.open(encoded).convert("RGB")


def scaled(picture: Image.Image, by: float, how: Image.Resampling = Image.Resampling.BICUBIC) -> Image.Image:
    return picture.resize((round(picture.width * by), round(picture.height * by)), how)


def cropped(picture: Image.Image, shares: list[float]) -> Image.Image:
    left, top, right, bottom = (round(share * side) for share, side in zip(shares, picture.size * 2, strict=True))
    return picture.crop((left, top, picture.width - right, picture.height - bottom))


def stamped(picture: Image.Image, paint: Callable[[ImageDraw.ImageDraw], object]) -> Image.Image:
    paint(ImageDraw.Draw(layer := Image.new("RGBA", picture.size)))
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def handle_anywhere(picture: Image.Image, draw: Random) -> Image.Image:
    font = ImageFont.load_default(picture.width * draw.uniform(0.04, 0.08))
    place = picture.width * draw.uniform(0.25, 0.75), picture.height * draw.uniform(0.05, 0.95)
    white = (255, 255, 255, draw.randint(110, 255))
    return stamped(picture, lambda pen: pen.text(place, draw.choice(HANDLES), white, font, "mm", stroke_width=0.4))


def badge_in_a_corner(picture: Image.Image, draw: Random) -> Image.Image:
    font = ImageFont.load_default(picture.width * draw.uniform(0.03, 0.05))
    across, down = draw.choice("lr"), draw.choice("tb")
    place = (4 if across == "l" else picture.width - 4), (4 if down == "t" else picture.height - 4)
    text = draw.choice(HANDLES)

    def paint(pen: ImageDraw.ImageDraw) -> None:
        pen.rectangle(pen.textbbox(place, text, font, across + down, stroke_width=3), "black")
        pen.text(place, text, "yellow", font, across + down)

    return stamped(picture, paint)


def round_logo(picture: Image.Image, draw: Random) -> Image.Image:
    radius, opacity = min(picture.size) * draw.uniform(0.05, 0.09), draw.randint(150, 255)
    place = tuple(draw.uniform(radius, side - radius) for side in picture.size)

    def paint(pen: ImageDraw.ImageDraw) -> None:
        pen.circle(place, radius, (210, 30, 60, opacity))
        pen.text(place, "LOL", (255, 255, 255, opacity), ImageFont.truetype(FONT_FILE, radius), "mm")

    return stamped(picture, paint)


def slanted_name(picture: Image.Image, draw: Random) -> Image.Image:
    layer, font = Image.new("RGBA", picture.size), ImageFont.truetype(FONT_FILE, picture.width * 0.11)
    middle, white = (picture.width / 2, picture.height / 2), (255, 255, 255, draw.randint(60, 120))
    ImageDraw.Draw(layer).text(middle, draw.choice(HANDLES), white, font, "mm")
    layer = layer.rotate(draw.uniform(15, 40), Image.Resampling.BILINEAR)
    return Image.alpha_composite(picture.convert("RGBA"), layer).convert("RGB")


def in_a_feed(picture: Image.Image, draw: Random) -> Image.Image:
    ink, paper = draw.sample(["#111", "#fafafa"], 2)
    meme, font = scaled(picture, draw.randint(520, 600) / picture.width), ImageFont.load_default(24)
    top = draw.randint(150, 260)
    screen = Image.new("RGB", (600, top + meme.height + draw.randint(120, 380)), paper)
    screen.paste(meme, ((600 - meme.width) // 2, top))
    pen = ImageDraw.Draw(screen)
    pen.text((16, 8), f"9:{draw.randint(10, 59)}{' ' * 62}LTE {draw.randint(10, 99)}%", ink, font)
    pen.circle((44, top - 76), 26, "#57a")
    pen.text((84, top - 104), f"{draw.choice(HANDLES)}\n{draw.choice(CHAT)}", ink, font)
    pen.text((16, top + meme.height + 16), f"{draw.randint(2, 999)} likes\n{draw.choice(CHAT)}\nReply", ink, font)
    return screen


def in_a_chat(picture: Image.Image, draw: Random) -> Image.Image:
    screen, font = Image.new("RGB", (720, 1480), draw.choice(["#e5ddd5", "#0b141a"])), ImageFont.load_default(28)
    meme, pen = ImageOps.contain(picture, (draw.randint(480, 620), 760)), ImageDraw.Draw(screen)
    pen.rectangle((0, 0, 720, 130), "#075e54")
    pen.text((30, 70), f"<   Group chat ({draw.randint(3, 40)})", "white", font)
    top = draw.randint(260, 560)
    for y in (*range(150, top - 80, 90), *range(top + meme.height + 30, 1380, 90)):
        x = draw.choice([24, 330])
        pen.rounded_rectangle((x, y, x + 366, y + 66), 16, "white" if x == 24 else "#dcf8c6")
        pen.text((x + 16, y + 16), draw.choice(CHAT), "#111", font)
    screen.paste(meme, (24, top))
    return screen


def in_a_browser(picture: Image.Image, draw: Random) -> Image.Image:
    screen, font = Image.new("RGB", (1280, 760), "white"), ImageFont.load_default(17)
    meme, pen = ImageOps.contain(picture, (620, draw.randint(460, 600))), ImageDraw.Draw(screen)
    pen.rectangle((0, 0, 1280, 70), "#dee1e6")
    pen.text((120, 26), "forum.example/thread/" + str(draw.randint(1000, 99999)), "#333", font)
    pen.text((30, 110), "Home\nPopular\nNew\nMessages\nSettings", "#246", font, spacing=22)
    pen.text((960, 110), "\n".join(draw.choices(CHAT, k=12)), "#222", font, spacing=26)
    screen.paste(meme, (draw.randint(220, 300), 120))
    return screen


def one_of(*disguises: Disguise) -> Disguise:
    return lambda picture, draw: draw.choice(disguises)(picture, draw)


def _with_two_at_once(kinds: dict[str, Disguise]) -> dict[str, Disguise]:
    def two(picture: Image.Image, draw: Random) -> Image.Image:
        for at in sorted(draw.sample(range(len(kinds)), 2)):
            picture = [*kinds.values()][at](picture, draw)
        return picture

    return kinds | {"two of these": two}


TUNING = _with_two_at_once(
    {
        "grey": lambda picture, _: picture.convert("L").convert("RGB"),
        "mirrored": lambda picture, _: ImageOps.mirror(picture),
        "cropped": lambda picture, draw: cropped(picture, [draw.uniform(0, 0.1) for _ in range(4)]),
        "watermarked": one_of(handle_anywhere, badge_in_a_corner),
        "recompressed": lambda picture, draw: saved(
            scaled(picture, draw.uniform(0.5, 1.5)), "JPEG", draw.randint(20, 70)
        ),
        "in a screenshot": in_a_feed,
    }
)
HELD_OUT = _with_two_at_once(
    {
        "grey": lambda picture, draw: (
            ImageEnhance.Contrast(picture.convert("L")).enhance(draw.uniform(0.7, 1.3)).convert("RGB")
        ),
        "mirrored": lambda picture, draw: scaled(
            ImageOps.mirror(picture), draw.uniform(0.7, 1.4), Image.Resampling.LANCZOS
        ),
        "cropped": lambda picture, draw: cropped(picture, draw.sample([draw.uniform(0.05, 0.15), 0.05, 0.03, 0], 4)),
        "watermarked": one_of(round_logo, slanted_name),
        "recompressed": lambda picture, draw: saved(
            scaled(saved(picture, "JPEG", draw.randint(25, 60)), draw.uniform(0.55, 1.2), Image.Resampling.BILINEAR),
            "WEBP",
            draw.randint(20, 60),
        ),
        "in a screenshot": one_of(in_a_chat, in_a_browser),
    }
)
