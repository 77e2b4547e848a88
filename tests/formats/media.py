"""Print, animations and videos, drawn for a test."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.data.files import encoded, noise


def page(*texts, size=(480, 320), ground="white", points=26):
    """Each of `texts` is (x, y, text)."""
    image = Image.new("RGB", size, ground)
    for x, y, text in texts:
        ImageDraw.Draw(image).text((x, y), text, "black", ImageFont.load_default(points), spacing=6)
    return image


def panning(step, text="", *, seed=1, at=(160, 40), points=24):
    """One frame of a camera's sweep."""
    frame = Image.open(io.BytesIO(noise(seed))).resize((900, 240), Image.Resampling.BICUBIC)
    frame = frame.crop((3 * step, 0, 3 * step + 320, 240))
    font = ImageFont.load_default(points)
    ImageDraw.Draw(frame).text(at, text, "white", font, anchor="mm", stroke_width=1, stroke_fill="black")
    return frame


def animation(frames, kind="GIF", duration=40):
    return encoded(frames[0], kind, save_all=True, append_images=frames[1:], duration=duration)


def video(frames, container="mp4", codec="libx264", *, rate=25, loudness=None, rotation=0):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=Fraction(rate))
        stream.cctx.width, stream.cctx.height = frames[0].size
        stream.cctx.pix_fmt = "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        if loudness is not None:
            sound = output.add_stream("libopus" if container == "webm" else "aac", rate=48_000)
            tone = (loudness * np.sin(np.arange(24_000) / 10)).astype(np.float32)
            samples = av.AudioFrame.from_ndarray(tone[None], format="fltp", layout="mono")
            samples.sample_rate, samples.pts = 48_000, 0
            output.mux([*sound.encode(samples), *sound.encode()])
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_image(frame)))
        output.mux(stream.encode())
    return file.getvalue()


def long_screenshot():
    texts = [(20, 20, "FIRST LINE"), (20, 585, "ON THE SEAM"), (20, 1700, "LAST LINE")]
    return encoded(page(*texts, size=(400, 1800)))
