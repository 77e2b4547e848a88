"""How soon each order of the queue finds the harmful memes, when one meme in ten is harmful.

    python -m benchmarks.queue_order DATA [--starter FOLDER] [--draws 10]

A simulated moderator gives the data set's own label. Each order is fitted anew after every ten decisions. Only the
training and validation splits are used.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.model_data import arguments, read_memes
from memeaudit.model.api.inputs import in_slices
from memeaudit.model.encoders.catalogue import CAPTION, PICTURE
from memeaudit.model.encoders.embedder import Embedder
from memeaudit.model.ensembles.folder_model import EnsembleModel
from memeaudit.model.queue_learner import EmbeddedMemes, QueueLearner, by_score_alone, remembered
from memeaudit.model.storage.manifest import STARTER_FOLDER
from memeaudit.workflows.priority.evidence import USUAL_MEMES
from memeaudit.workflows.review.queue import OVERDUE_EVERY

FIRST = 200
AT_ONCE = 10
BASELINE = "TF-IDF and a linear SVM"


@dataclass(frozen=True)
class Pool:
    """A queue's memes, in the order of their arrival."""

    memes: EmbeddedMemes
    flagged: np.ndarray
    captions: np.ndarray
    labels: np.ndarray

    def draw(self, seed: int) -> Pool:
        """All the harmless memes, and a ninth as many harmful ones."""
        chance, harmless = np.random.default_rng(seed), np.flatnonzero(self.labels == 0)
        harmful = chance.choice(np.flatnonzero(self.labels), -(-len(harmless) // 9), replace=False)
        places = chance.permutation(np.r_[harmless, harmful])
        return Pool(self.memes[places], self.flagged[places], self.captions[places], self.labels[places])

    @property
    def by_score(self) -> np.ndarray:
        return np.argsort(-self.memes.scores, kind="stable")


Order = Callable[[np.ndarray], np.ndarray]
"""From the places of the decided memes, oldest first, to all places, the best first."""


def read_pool(folder: Path, cache: Path, starter: Path | None) -> Pool:
    examples = read_memes(folder)
    batches, embedder = in_slices([example.meme for example in examples]), Embedder(PICTURE, CAPTION, cache)
    halves = np.concatenate([embedder.embed(batch) for batch in batches]).astype(np.float16).astype(np.float32)
    present = np.array([(bool(each.meme.load_picture), bool(each.meme.words)) for each in examples])
    scores, threshold = np.full(len(examples), np.nan), 1.0
    if starter:
        model = EnsembleModel(starter, cache)
        scores, threshold = np.array([s.proba for batch in batches for s in model.predict(batch)]), model.threshold
    memes = EmbeddedMemes(halves.reshape(len(examples), 2, -1) * present[..., None], scores)
    captions = np.array([example.meme.caption for example in examples], object)
    return Pool(memes, scores >= threshold, captions, np.array([example.label for example in examples]))


def learner_after(pool: Pool, decided: np.ndarray) -> QueueLearner:
    chosen = decided[::-1][remembered(pool.labels[decided[::-1]].tolist())]
    return QueueLearner(pool.memes[chosen], pool.labels[chosen], pool.memes[np.arange(len(pool.labels))[-USUAL_MEMES:]])


def learned(pool: Pool, *, overdue: bool = False) -> Order:
    def order(decided: np.ndarray) -> np.ndarray:
        ranked = learner_after(pool, decided).rank(pool.memes).order(pool.flagged) if len(decided) else pool.by_score
        if not overdue:
            return ranked
        ranked = ranked[~np.isin(ranked, decided)]
        first = ranked[: OVERDUE_EVERY - 1]
        oldest = np.setdiff1d(np.flatnonzero(pool.flagged), np.r_[decided, first])[:1]
        return np.r_[first, oldest, ranked[len(first) :]]

    return order


def text_svm(pool: Pool) -> Order:
    """The usual model for screening text. Until it has seen both labels, it follows the score."""
    features = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(pool.captions)

    def order(decided: np.ndarray) -> np.ndarray:
        if len(set(pool.labels[decided])) < 2:
            return pool.by_score
        svm = LinearSVC(class_weight="balanced", random_state=0).fit(features[decided], pool.labels[decided])
        return np.argsort(-svm.decision_function(features), kind="stable")

    return order


def review(pool: Pool, order: Order) -> np.ndarray:
    """The places of the memes as they are decided, until `FIRST` are and half of the harmful ones are found."""
    decided = np.zeros(0, int)
    while len(decided) < FIRST or 2 * pool.labels[decided].sum() < pool.labels.sum():
        ranked = order(decided)
        decided = np.r_[decided, ranked[~np.isin(ranked, decided)][:AT_ONCE]]
    return decided


def orders(pool: Pool) -> Iterator[tuple[str, Order]]:
    yield "the score alone", lambda _: pool.by_score
    yield BASELINE, text_svm(pool)
    yield "learned", learned(pool)
    if pool.flagged.any():
        yield "learned, every flagged meme overdue", learned(pool, overdue=True)


def interval(values: np.ndarray, digits: int = 0) -> str:
    """The mean over the draws, with its 95% interval."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return "{1:.{0}f} ({2:.{0}f} to {3:.{0}f})".format(digits, *(np.mean(values) + side * half for side in (0, -1, 1)))


def report(name: str, pools: list[Pool]) -> None:
    first, half, estimated = {}, {}, []
    for pool in pools:
        for title, order in orders(pool):
            decided = review(pool, order)
            found = pool.labels[decided].cumsum()
            first.setdefault(title, []).append(found[FIRST - 1])
            half.setdefault(title, []).append(found.searchsorted(pool.labels.sum() / 2) + 1)
            if title == "learned":
                chances = expit(learner_after(pool, decided[:FIRST]).rank(pool.memes).logits)
                chances[decided[:FIRST]] = pool.labels[decided[:FIRST]]
                estimated.append(by_score_alone(chances[pool.by_score], FIRST, found[FIRST - 1])[0])
    print(f"\n{name}: {len(pools[0].labels):,} memes, {pools[0].labels.sum()} harmful, {len(pools)} draws\n")
    print(f"| Order | Harmful in the first {FIRST} | Decisions to find half | Against the SVM |\n|---|---|---|---|")
    for title in first:
        ratio = "" if title == BASELINE else interval(np.divide(half[title], half[BASELINE]), 2)
        print(f"| {title} | {interval(np.array(first[title]))} | {interval(np.array(half[title]))} | {ratio} |")
    print(f"\nThe dashboard's estimate for the score alone: {interval(np.array(estimated))}", flush=True)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--starter", type=Path, default=STARTER_FOLDER, help="a version that has not seen these memes")
    parser.add_argument("--unscored", nargs="*", default=["religious"], help="the data sets that it has learnt from")
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    for name in ("harm-c", "multioff", "religious"):
        pool = read_pool(options.data / name, options.cache, None if name in options.unscored else options.starter)
        with threadpool_limits(1, "blas"):
            report(name, [pool.draw(seed) for seed in range(options.draws)])


if __name__ == "__main__":
    main()
