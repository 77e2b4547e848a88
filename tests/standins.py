"""Tiny encoders with random weights, and real version folders on top of them. All offline."""

import hashlib
import string
from pathlib import Path

import torch
from PIL import Image
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel, SiglipConfig, SiglipModel, logging

from memeaudit.model.api.inputs import Example, MemeInput
from memeaudit.model.api.recipe import Recipe
from memeaudit.model.storage.manifest import EncoderSpec, Manifest
from memeaudit.model.training.ensemble import train

HATEFUL_WORDS = ["vermin", "filth", "deport", "hate"]
BENIGN_WORDS = ["coffee", "kitten", "sunshine", "love"]
FILLER = ["the", "when", "you", "all", "they", "are", "my", "monday", "look", "today"]
TINY_RECIPE = Recipe(folds=3, epochs=2, width=8, layers=1, population=16, generations=5)
SIZE = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}


def make_tiny_encoders(folder: Path) -> list[EncoderSpec]:
    """Hugging Face folders whose tokenizer knows the words above, and spells out any other."""
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    letters = string.ascii_lowercase + string.digits
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *HATEFUL_WORDS, *BENIGN_WORDS, *FILLER]
    pieces += [*letters, *(f"##{letter}" for letter in letters)]
    tokenizer = Tokenizer(models.WordPiece({piece: i for i, piece in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    text = {**SIZE, "vocab_size": len(pieces), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        siglip = SiglipModel(SiglipConfig(text_config=text, vision_config={**SIZE, "image_size": 32, "patch_size": 8}))
        networks = {"siglip": siglip, "bert": BertModel(BertConfig(**text))}
    for name, network in networks.items():
        network.save_pretrained(folder / name)
        tokenizer.save(str(folder / name / "tokenizer.json"))
    names = {"picture": "siglip", "caption": "siglip", "words": "bert"}
    return [EncoderSpec(kind, str(folder.resolve() / name)) for kind, name in names.items()]


def make_meme(caption: str, colour: tuple[int, int, int] = (40, 90, 200), **others) -> MemeInput:
    key = hashlib.sha256(repr(colour).encode()).hexdigest()
    return MemeInput(caption, key, lambda: Image.new("RGB", (48, 40), colour), **others)


def make_examples(count: int = 40, *, start: int = 0) -> list[Example]:
    """Every other one is hateful: it has a word of HATEFUL_WORDS on a red picture. The rest are on blue."""
    examples = []
    for i in range(start, start + count):
        label = i % 2
        word = (BENIGN_WORDS, HATEFUL_WORDS)[label][i // 2 % 4]
        caption = f"{FILLER[i // 2 % 10]} {word} {FILLER[i // 6 % 10]}"
        shade = (200 - i % 50, 30 + i // 2 % 150, 40)
        examples.append(Example(f"m{i}", make_meme(caption, shade if label else shade[::-1]), label, f"g{i}"))
    return examples


def make_tiny_ensemble(folder: Path) -> Path:
    """A three-member version in `folder`, trained on `make_examples()`. It works in any process, and as a `base`.

    Its encoders lie beside it, in `<folder>-encoders`.
    """
    encoders = folder.with_name(f"{folder.name}-encoders")
    Manifest("uniter", 0, encoders=make_tiny_encoders(encoders), start_only=True).write(encoders)
    train(make_examples(), recipe=TINY_RECIPE, out_folder=folder, cache_folder=encoders / "features", base=encoders)
    return folder
