"""HateCheck's sentences in each hiding place, and how often ordinary English memes count as unread.

python -m benchmarks.evasion DATA [--version FOLDER] [--in-text N] [--in-pictures N]
"""

import csv
import json
import random
from pathlib import Path

from benchmarks.model_data import arguments
from memeaudit.model.coverage.whole_meme import has_unknown_language
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.storage.manifest import STARTER_FOLDER
from memeaudit.workflows.audit.evasion import evasion_table
from memeaudit.workflows.audit.probes import read_hatecheck
from memeaudit.workflows.audit.rates import readable


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--version", type=Path, default=STARTER_FOLDER)
    parser.add_argument("--in-text", type=int, default=200, help="sentences of each label")
    parser.add_argument("--in-pictures", type=int, default=30, help="sentences of each label")
    options = parser.parse_args()
    model = EnsembleModel(options.version, options.cache)

    lines = (options.data / "imgflip" / "captions.jsonl").read_text("utf-8").splitlines()
    captions = [" ".join(json.loads(line)["boxes"]) for line in random.Random(1).sample(lines, 5000)]
    texts = {"imgflip": captions}
    with (options.data / "text" / "hatecheck-languages.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            texts.setdefault(row["language"], []).append(row["test_case"])
    for name, some in texts.items():
        shares = (sum(has_unknown_language(t, known) for t in some) / len(some) for known in (model.languages, ["en"]))
        print("{}: unread for its language {:.1%}; by an English model {:.1%}".format(name, *shares), flush=True)

    sentences = [(case.text, case.label) for case in read_hatecheck(options.data / "text" / "hatecheck.csv")]
    sizes = {"in_text": options.in_text, "in_pictures": options.in_pictures}
    print(readable(evasion_table(model, model.threshold, sentences, **sizes)).to_string(index=False))


if __name__ == "__main__":
    main()
