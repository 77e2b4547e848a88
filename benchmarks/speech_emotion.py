"""Speech emotion recognition as in Sahu et al. (2021), 4.1: a spectrogram is the picture, its transcript the text.

python -m benchmarks.speech_emotion IEMOCAP

Trains on all sessions but the last, whose two speakers are the test. The hate logit stands for "not neutral", and the
category head names the emotion. It has been run on synthesised speech only, not on IEMOCAP.
"""

import argparse
import hashlib
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import wavfile
from scipy.signal import spectrogram

from benchmarks.model_data import columns, shown, trained
from memeaudit.model.api.categories import classes_of
from memeaudit.model.api.inputs import Example, MemeInput
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.metrics import summarise_classes

EMOTIONS = {"ang": "angry", "hap": "happy", "exc": "happy", "sad": "sad", "neu": "neutral"}
FAMILIES = ("picture-only", "text-only", "concat", "auto-fusion", "gan-fusion")
RANGE_DECIBELS = 80


def draw_spectrogram(file: Path) -> Image.Image:
    """Time runs to the right and frequency upwards, in windows of 25 ms."""
    rate, samples = wavfile.read(file)
    mono = samples.reshape(len(samples), -1).mean(axis=1)
    decibels = 10 * np.log10(spectrogram(mono, rate, "hann", rate // 40, rate // 66)[2] + 1e-12)
    brightness = (1 + (decibels - decibels.max()) / RANGE_DECIBELS).clip(0, 1)
    return Image.fromarray((255 * brightness[::-1]).astype(np.uint8)).convert("RGB")


def read_session(session: Path) -> list[Example]:
    """The utterances with one of EMOTIONS. A dialogue is a group."""
    examples = []
    for ratings in sorted(session.glob("dialog/EmoEvaluation/Ses*.txt")):
        transcript = (session / "dialog" / "transcriptions" / ratings.name).read_text(encoding="latin-1")
        said = dict(re.findall(r"^(\S+) \[.*?\]: ?(.*)$", transcript, re.MULTILINE))
        for name, code in re.findall(r"^\[.*?\]\t(\S+)\t(\w+)", ratings.read_text(encoding="latin-1"), re.MULTILINE):
            if emotion := EMOTIONS.get(code):
                sound = session / "sentences" / "wav" / ratings.stem / f"{name}.wav"
                key = hashlib.sha256(sound.read_bytes()).hexdigest()
                utterance = MemeInput(said.get(name, ""), f"spectrogram {key}", partial(draw_spectrogram, sound))
                examples.append(Example(name, utterance, int(emotion != "neutral"), ratings.stem, None, (emotion,)))
    return examples


def compare(corpus: Path, recipe: Recipe, cache: Path, base: Path | None = None) -> None:
    sessions = [read_session(session) for session in sorted(corpus.glob("Session*"))]
    if len(sessions) < 2:
        sys.exit(f"{corpus} does not hold IEMOCAP's folders Session1, Session2 and so on.")
    training, test = [example for session in sessions[:-1] for example in session], sessions[-1]
    utterances, labels, groups = columns(test)
    print("| Family | Precision | Recall | F1 | Accuracy |\n|---|---|---|---|---|")
    for family in FAMILIES:
        settings = {"family": family, "categories": "emotion", "neighbour_share": 0.0}
        if family == "text-only":
            settings["picture_encoder"] = "shared"
        with tempfile.TemporaryDirectory() as scratch:
            scorer = trained(training, recipe.with_settings(settings), Path(scratch), cache, base)
            scores = scorer.predict(utterances)
        roused, named = [s.proba >= scorer.manifest.threshold for s in scores], [s.category or "" for s in scores]
        _, true, predicted = classes_of(labels.tolist(), [example.categories for example in test], roused, named)
        summary = summarise_classes(true, predicted, groups=groups)
        print(f"| {family} | {' | '.join(map(shown, summary.values()))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="the folder that holds Session1 to Session5")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--picture-encoder", choices=("vgg", "shared"), default="vgg")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "memeaudit-features")
    options = parser.parse_args()
    compare(options.corpus, Recipe(epochs=options.epochs, picture_encoder=options.picture_encoder), options.cache)


if __name__ == "__main__":
    main()
