"""Does text cleaning help the starter on disguised words, and what does it do to text as it was written?

python -m benchmarks.text_cleaning DATA [--sentences N]
"""

import random
import re
from collections.abc import Callable

import numpy as np

from benchmarks.model_data import arguments, shown
from benchmarks.starter_memes import PLAIN, PRINTED
from benchmarks.starter_sentences import split_sentences
from memeaudit.model.api.inputs import MemeInput
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.language.cleaning import clean
from memeaudit.model.metrics import auroc, auroc_difference
from memeaudit.model.storage.manifest import STARTER_FOLDER

WORDS_DISGUISED = 2
# Each takes a word and a position inside it. Cleaning has no rule for the last two.
DISGUISES: dict[str, Callable[[str, int], str]] = {
    "digits": lambda word, _: word.translate(str.maketrans("aeios", "43105")),
    "look-alike letters": lambda word, _: word.translate(str.maketrans("aceop", "асеор")),
    "star": lambda word, at: f"{word[:at]}*{word[at + 1 :]}",
    "stretched": lambda word, at: word[:at] + word[at] * 3 + word[at:],
    "spaced": lambda word, _: " ".join(word),
    "swapped letters": lambda word, at: word[:at] + word[at + 1] + word[at] + word[at + 2 :],
    "dropped letter": lambda word, at: word[:at] + word[at + 1 :],
    "split in two": lambda word, at: f"{word[:at]} {word[at:]}",
}


def disguised(text: str, disguise: Callable[[str, int], str], chance: random.Random) -> str:
    """Disguises the longest words, whatever the label."""
    for word in sorted(re.findall(r"\b[a-z]{4,}\b", text), key=len, reverse=True)[:WORDS_DISGUISED]:
        text = re.sub(rf"\b{word}\b", disguise(word, chance.randrange(1, len(word) - 1)), text, count=1)
    return text


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sentences", type=int, default=480)
    options = parser.parse_args()
    unseen = split_sentences(options.data)[1][PRINTED + PLAIN :][: options.sentences]
    written, labels = [text.lower() for text, _ in unseen], np.array([label for _, label in unseen])
    kinds, chance = np.resize(list(DISGUISES), len(written)), random.Random(0)
    hidden = [disguised(text, DISGUISES[kind], chance) for text, kind in zip(written, kinds, strict=True)]
    scorer = EnsembleModel(STARTER_FOLDER, options.cache)
    print(f"{len(labels)} sentences, {labels.sum()} hateful")
    for title, texts in (("as written", written), ("disguised", hidden)):
        cleaned = [clean(text) for text in texts]
        before, after = (np.array([s.proba for s in scorer.predict([*map(MemeInput, t)])]) for t in (texts, cleaned))
        flagged = [proba >= scorer.manifest.threshold for proba in (before, after)]
        changed = sum(text.split() != other.split() for text, other in zip(texts, cleaned, strict=True))
        print(f"{title}: cleaning changes {changed} texts and {(flagged[0] != flagged[1]).sum()} flags")
        print(f"  AUROC {auroc(labels, before):.3f}, cleaned {auroc(labels, after):.3f}")
        print(f"  gain {shown(auroc_difference(labels, after, before), '+')}")
        for name, label in (("hateful", 1), ("not hateful", 0)):
            print(f"  {name}, flagged: " + ", cleaned ".join(f"{each[labels == label].mean():.1%}" for each in flagged))
    restored = np.array([clean(text) == clean(original) for text, original in zip(hidden, written, strict=True)])
    for kind in DISGUISES:
        print(f"{kind}: {restored[kinds == kind].mean():.0%} of sentences fully restored")


if __name__ == "__main__":
    main()
