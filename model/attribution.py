"""Captum attributions of any model's own score, made by changing the real input and scoring it again."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import torch
from captum.attr import FeatureAblation, IntegratedGradients, ShapleyValueSampling
from torch import Tensor

from memeaudit.model.api.contract import Ability, Model
from memeaudit.model.api.explanation import DEFAULT_METHOD, Attributions, RegionScore, WordScore, methods_for
from memeaudit.model.api.inputs import WHOLE_BOX, MemeInput, Score
from memeaudit.model.coverage.whole_meme import WholeMeme
from memeaudit.model.errors import ModelError

MAX_PHRASES = 32
# Each phrase costs a reading of the whole text, so quick occlusion gives a long text fewer of them.
QUICK_WORDS_READ, QUICK_FEWEST_PHRASES = 600, 4
VARIANTS_AT_ONCE = 48
GRADIENT_STEPS = 32
SHAPLEY_SAMPLES = 8
# In logits. Below this, there is too little to share out.
_CLEAR_EFFECT = 1.0


def explain_whole(
    model: WholeMeme, meme: MemeInput, *, method: str = DEFAULT_METHOD, score: Score | None = None
) -> Attributions:
    """Explain the part that gave the score. Its words and regions get their places in the whole meme.

    A stored `score` names that part, which saves scoring every passage and scene again.
    """
    part = (score and model.part_at(meme, score.counted)) or model.decisive_parts([meme])[0][1]
    found = explain(model.model, part.input, method=method)
    if part.place is None:
        return found
    at, (left, top, right, bottom) = part.place.get("span", [0])[0], part.place.get("box", WHOLE_BOX)
    scale, origin = torch.tensor([right - left, bottom - top] * 2), torch.tensor([left, top] * 2)
    return replace(
        found,
        field=part.place["field"],
        passage=part.input.caption,
        words=[replace(word, start=at + word.start, end=at + word.end) for word in found.words],
        regions=[replace(each, box=(origin + scale * torch.tensor(each.box)).tolist()) for each in found.regions],
    )


def explain(model: Model, meme: MemeInput, *, method: str = DEFAULT_METHOD) -> Attributions:
    if method not in (suited := methods_for(model.abilities)):
        raise ModelError(f"There is no explanation method {method!r} for this model. Choose from {', '.join(suited)}.")
    [score] = model.predict([meme])
    perturbed = _PerturbedMeme(model, meme, quick=method == "quick-occlusion")
    both, text_only, picture_only, neither = perturbed.coalitions()
    scores = _attribute(perturbed, method) if perturbed.size else torch.zeros(0)
    phrase_scores, region_scores = scores.split([perturbed.phrases, len(perturbed.boxes)])
    # Taking one word away changes little where another says the same.
    if method.endswith("occlusion") and _CLEAR_EFFECT < both - picture_only > 2 * phrase_scores.clamp(min=0).sum():
        phrase_scores = perturbed.gains_while_reading()
    word_scores = (phrase_scores / perturbed.phrase_of.bincount())[perturbed.phrase_of].tolist()
    return Attributions(
        proba=score.proba,
        baseline_proba=torch.tensor(neither, dtype=torch.float64).sigmoid().item(),
        baseline=f"{'a blank picture' if perturbed.sees_pixels else 'no region features'} with no text",
        method=method,
        modalities={
            "text": text_only - neither,
            "image": picture_only - neither,
            "interaction": both - text_only - picture_only + neither,
        },
        # The post's words come last and have no place in the caption, so they are left out.
        words=[
            WordScore(match.group(), match.start(), match.end(), value)
            for match, value in zip(re.finditer(r"\S+", meme.caption), word_scores, strict=False)
        ],
        regions=list(
            map(RegionScore, torch.tensor(perturbed.boxes).clamp(0, 1).tolist(), region_scores.tolist(), strict=True)
        ),
        printed_caption=picture_only - perturbed.without_printed_caption()
        if meme.text_boxes and perturbed.boxes
        else None,
        convergence_error=(phrase_scores.sum() + region_scores.sum()).item() - (both - neither),
        members=score.members,
    )


def _attribute(perturbed: _PerturbedMeme, method: str) -> Tensor:
    """A score for each player."""
    whole = torch.ones(1, perturbed.size)
    if method == "integrated-gradients":
        # The gradients of base-size members take gigabytes for each step.
        steps_at_once = 4 if perturbed.sees_pixels else 1
        gradients = IntegratedGradients(perturbed.masked_logits)
        scores = gradients.attribute(whole, n_steps=GRADIENT_STEPS, internal_batch_size=steps_at_once)[0].detach()
        # A word that has faded out still takes up its place. So the path begins at the baseline with no words, and what
        # their mere presence changes is shared among them.
        scores[: perturbed.phrases] += (
            perturbed.presence_of_words() * perturbed.phrase_of.bincount() / len(perturbed.phrase_of)
        )
        return scores.float()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if method == "shapley":
            sampling = ShapleyValueSampling(perturbed.ablated_logits)
            scores = sampling.attribute(whole, n_samples=SHAPLEY_SAMPLES, perturbations_per_eval=VARIANTS_AT_ONCE)
        else:
            scores = FeatureAblation(perturbed.ablated_logits).attribute(whole, perturbations_per_eval=VARIANTS_AT_ONCE)
    return scores[0]


class _PerturbedMeme:
    """The score as a function of which players are kept: first the phrases of the text, then the picture's boxes.

    A phrase is one word of the caption, or a few where it has more than MAX_PHRASES. The whole post is one phrase.
    With `quick`, the model may estimate the score of a variant that has lost only part of its text or picture.
    """

    def __init__(self, model: Model, meme: MemeInput, *, quick: bool) -> None:
        self.model, self._quick, self.sees_pixels = model, quick, Ability.PIXELS in model.abilities
        # A key lets the model see that many variants have one picture.
        key = meme.picture_key or (uuid.uuid4().hex if meme.load_picture else None)
        load = cache(meme.load_picture) if meme.load_picture else None
        self.meme = replace(meme, scenes=(), picture_key=key, load_picture=load, transient=True)
        words = len(meme.caption.split())
        phrases = min(words, MAX_PHRASES)
        if quick and words:
            phrases = min(phrases, max(QUICK_WORDS_READ // len(meme.words), QUICK_FEWEST_PHRASES))
        phrase_of = [i * phrases // words for i in range(words)] + [phrases] * len(meme.post.split())
        self.phrase_of, self.phrases = torch.tensor(phrase_of, dtype=torch.long), len(set(phrase_of))
        self.boxes = list(model.regions(self.meme))
        self.size = self.phrases + len(self.boxes)
        self._known: dict[MemeInput, float] = {}

    def coalitions(self) -> list[float]:
        """The logits of text and picture, text alone, picture alone, and neither."""
        kept = [[text] * self.phrases + [picture] * len(self.boxes) for text in (1, 0) for picture in (1, 0)]
        return self._logits(list(map(self._variant, kept)))

    def without_printed_caption(self) -> float:
        return self._logits([replace(self.meme, caption="", post="", hidden=self.meme.text_boxes)])[0]

    def gains_while_reading(self) -> Tensor:
        """What each phrase adds as the text is read forwards, and backwards: two samples of its Shapley value."""
        steps, picture = (
            torch.ones(self.phrases + 1, self.phrases).tril(-1),
            torch.ones(self.phrases + 1, len(self.boxes)),
        )
        forwards, backwards = (self.ablated_logits(torch.cat([kept, picture], 1)) for kept in (steps, 1 - steps))
        return (forwards.diff() - backwards.diff()) / 2

    @torch.no_grad()
    def presence_of_words(self) -> float:
        """What the words add to the baseline when they have faded out. Neither side is rounded by the cache."""
        wordless, gone = replace(self.meme, caption="", post=""), torch.zeros(1, self.size)
        baseline = self.model.masked_logits(wordless, gone[:, :0], gone[:, self.phrases :])
        return (self.masked_logits(gone) - baseline).item()

    def ablated_logits(self, keep: Tensor) -> Tensor:
        """`keep` (variants, players) is 0 or 1. Words are deleted, and boxes hidden."""
        return torch.tensor(self._logits(list(map(self._variant, keep.int().tolist()))))

    def masked_logits(self, keep: Tensor) -> Tensor:
        """`keep` (variants, players) runs from 0 to 1, and gradients reach it through the model."""
        keep = keep.float()
        # A baseline may not see the only modality that a meme has. Its gradient is then zero, and not missing.
        return self.model.masked_logits(self.meme, keep[:, self.phrase_of], keep[:, self.phrases :]) + 0 * keep.sum(1)

    def _variant(self, kept: list[int]) -> MemeInput:
        meme, phrases, boxes = self.meme, kept[: self.phrases], kept[self.phrases :]
        if not all(phrases):
            caption = zip(meme.caption.split(), self.phrase_of.tolist(), strict=False)
            words = " ".join(word for word, phrase in caption if phrases[phrase])
            meme = replace(meme, caption=words, post=meme.post if phrases[-1] else "")
        if any(boxes):
            return replace(meme, hidden=tuple(box for box, keep in zip(self.boxes, boxes, strict=True) if not keep))
        if self.sees_pixels:
            return replace(meme, picture_key=None, load_picture=None, transient=bool(meme.words))
        return replace(meme, hidden=(WHOLE_BOX,))

    def _logits(self, variants: Sequence[MemeInput]) -> list[float]:
        if new := [each for each in dict.fromkeys(variants) if each not in self._known]:
            found = self.model.estimate(self.meme, new) if self._quick else Model.estimate(self.model, self.meme, new)
            probas = torch.tensor(found, dtype=torch.float64)
            self._known.update(zip(new, probas.logit(eps=1e-12).tolist(), strict=True))
        return [self._known[each] for each in variants]
