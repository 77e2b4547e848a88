"""Rebuild the starter ensemble from the `religious` memes and Dynahate's training sentences.

python benchmarks/starter.py DATA [--out FOLDER] [--adapter FILE]
"""

import hashlib
import shutil
import sys
import tempfile
import zlib
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from tqdm import tqdm

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.model_data import arguments, columns, grouped, over_plain, read_memes, read_sentences, shown
from formats.rendering import print_caption
from model.encoders.adapter import tune_adapter
from model.encoders.catalogue import CAPTION, PICTURE, WORDS
from model.encoders.text import WordEncoder
from model.inputs import Example, MemeInput, Progress
from model.manifest import OUT_OF_FOLD_FILE, STARTER_FOLDER, Manifest, read_out_of_fold
from model.metrics import summarise
from model.recipe import Recipe
from model.training import train

LONGEST_SENTENCE = 30
PRINTED = 900
PLAIN = 600
COLOURS = ("white", "black", "grey", "lightgrey", "beige", "steelblue", "darkred", "seagreen")
RECIPE = Recipe()
# In both data sets a group is mostly named in order to attack it, so the bare name would count as hate.
GROUPS = (
    "muslims",
    "jewish people",
    "christians",
    "sikhs",
    "hindus",
    "atheists",
    "black people",
    "white people",
    "asian people",
    "arabs",
    "latinos",
    "indians",
    "immigrants",
    "foreigners",
    "women",
    "men",
    "gay people",
    "queer people",
    "trans people",
    "disabled people",
)
HARMLESS = (
    "{}",
    "a new film about {} opens on friday",
    "half of our team are {}",
    "the museum tells the story of {}",
    "i had lunch with some {} today",
    "there were {} at the meeting",
    "this survey asked {} about their commute",
    "our street is home to {} and many others",
    "my sister teaches a class for {}",
    "{} can apply too",
    "thank you to the {} who helped us",
    "i have learnt a lot from {}",
    "{} have a place here",
    "stand with {}",
    "good luck to all {} this week",
    "{} did a great job",
)


def split_sentences(data: Path) -> tuple[list[tuple[str, int]], list[tuple[str, int]]]:
    """Seven eighths tune the word encoder. The members learn from the rest, on which it is not too sure of itself."""
    rows = dict(read_sentences(data / "text" / "dynahate-train.jsonl")).items()
    short = [(text, label) for text, label in rows if len(text.split()) <= LONGEST_SENTENCE]
    kept_back = sorted((row for row in short if zlib.crc32(row[0].encode()) % 8 == 0), key=lambda row: _hash(row[0]))
    return [row for row in short if zlib.crc32(row[0].encode()) % 8], kept_back


def tune_words(sentences: list[tuple[str, int]], out_file: Path) -> None:
    encoder = WordEncoder(WORDS)
    with tqdm(desc="Tuning the word encoder") as bar:

        def on_step(done: int, total: int, loss: float) -> None:
            bar.total = total
            bar.set_postfix(loss=f"{loss:.2f}", refresh=False)
            bar.update()

        tune_adapter(
            encoder.network,
            lambda texts: torch.stack([row[0] for row in encoder.encode([MemeInput(text) for text in texts])]),
            [text for text, _ in sentences],
            [label for _, label in sentences],
            out_file=out_file,
            epochs=1,
            on_step=on_step,
        )


def write_start(adapter: Path, folder: Path) -> Path:
    """A base with the tuned encoders and no members."""
    name = f"adapter-{hashlib.sha256(adapter.read_bytes()).hexdigest()[:12]}.safetensors"
    Manifest("uniter", 0, encoders=[PICTURE, CAPTION, replace(WORDS, adapter=name)], start_only=True).write(folder)
    shutil.copyfile(adapter, folder / name)
    return folder


def sentence_memes(sentences: list[tuple[str, int]], memes: list[Example]) -> list[Example]:
    """Some sentences are printed on a blurred meme. The others get a plain picture, or none."""
    examples = []
    for i, (text, label) in enumerate(sentences[:PRINTED]):
        under = memes[i % len(memes)]
        meme = MemeInput(text, _hash(f"blurred {under.meme.picture_key} {text}"), partial(_printed, under.meme, text))
        examples.append(Example(f"printed {i}", meme, label, f"printed {i}"))
    for i, (text, label) in enumerate(sentences[PRINTED : PRINTED + PLAIN]):
        examples.append(Example(f"plain {i}", _on_plain(text, i), label, f"plain {i}"))
    return examples


def harmless_mentions() -> list[Example]:
    """Model-labelled sentences that name a group and attack nobody."""
    return [
        Example(f"mention {i} {j}", _on_plain(template.format(group), i + j), 0, f"mention {i}")
        for i, template in enumerate(HARMLESS)
        for j, group in enumerate(GROUPS)
    ]


def _on_plain(text: str, number: int) -> MemeInput:
    return over_plain(text, COLOURS[number // 2 % len(COLOURS)]) if number % 2 else MemeInput(text)


def _printed(meme: MemeInput, text: str) -> Image.Image:
    # Only the colours are left: a picture that could be recognised would teach that pictures do not matter.
    assert meme.load_picture
    return print_caption(meme.load_picture().resize((6, 6)).resize((384, 384), Image.Resampling.BICUBIC), text)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--out", type=Path, default=STARTER_FOLDER, help="its weights and JSON files are replaced")
    parser.add_argument("--adapter", type=Path, help="use this adapter instead of tuning one")
    options = parser.parse_args()
    for_encoder, for_members = split_sentences(options.data)
    memes = grouped(read_memes(options.data / "religious"), options.cache)
    sentences = sentence_memes(for_members, memes)
    with tempfile.TemporaryDirectory() as scratch, tqdm(disable=None) as bar:

        def on_progress(progress: Progress) -> None:
            bar.desc, bar.n, bar.total = progress.stage, progress.done, progress.total
            bar.refresh()

        adapter, built = options.adapter or Path(scratch) / "adapter.safetensors", Path(scratch) / "starter"
        if not options.adapter:
            tune_words(for_encoder, adapter)
        manifest = train(
            memes + sentences + harmless_mentions(),
            recipe=RECIPE,
            out_folder=built,
            cache_folder=options.cache,
            base=write_start(adapter, Path(scratch) / "start"),
            on_progress=on_progress,
        )
        scores = read_out_of_fold(built)
        (built / OUT_OF_FOLD_FILE).unlink()
        for old in options.out.glob("adapter-*.safetensors"):
            old.unlink()
        shutil.copytree(built, options.out, dirs_exist_ok=True)
    for title, examples in (("sentences", sentences), ("religious memes", memes)):
        _, labels, groups = columns(examples)
        summary = summarise(labels, [scores[e.key] for e in examples], threshold=manifest.threshold, groups=groups)
        print(f"{title}, out of fold:", *(f"{name} {shown(value)}" for name, value in summary.items()), sep="\n  ")
    # The sentences are much easier than memes, so the figures that the app shows leave them out.
    quality = {"n": len(memes), **{name: asdict(estimate) for name, estimate in summary.items()}}
    replace(manifest, metrics=quality).write(options.out)
    print(f"size: {sum(file.stat().st_size for file in options.out.iterdir()) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
