"""Captum attributions of an ensemble's own score, made by changing the real input and encoding it again."""

import re
from dataclasses import replace

import torch
from captum.attr import FeatureAblation, IntegratedGradients, ShapleyValueSampling
from torch import Tensor

from model.encoders.base import Encoder, Shown, Tokens
from model.encoders.catalogue import encode_cached
from model.encoders.picture import GRID_BOXES, WHOLE_BOX, read_regions
from model.errors import ModelError
from model.explanation import DEFAULT_METHOD, METHODS, Explanation, RegionScore, WordScore
from model.inputs import MemeInput
from model.manifest import EncoderSpec
from model.scoring import Scorer

MAX_PHRASES = 32
VERSIONS_AT_ONCE = 48
GRADIENT_STEPS = 32
SHAPLEY_SAMPLES = 8

Rows = dict[EncoderSpec, list[Tensor]]
"""For each encoder, its output for each version of the meme."""


def explain(scorer: Scorer, meme: MemeInput, *, method: str = DEFAULT_METHOD) -> Explanation:
    if method not in METHODS:
        raise ModelError(f"There is no explanation method {method!r}. Choose one of {', '.join(METHODS)}.")
    [score] = scorer.score([meme])
    game = _Game(scorer, meme)
    both, text_only, picture_only, neither = game.coalitions()
    scores, error = _attribute(game, method, both - neither) if game.size else (torch.zeros(0), 0.0)
    phrase_scores, region_scores = scores.split([game.phrases, len(game.boxes)])
    word_scores = (phrase_scores / game.phrase_of.bincount())[game.phrase_of].tolist()
    blank = "no region features" if scorer.manifest.needs_regions else "a blank picture"
    return Explanation(
        proba=score.proba,
        baseline_proba=torch.tensor(neither, dtype=torch.float64).sigmoid().item(),
        baseline=f"{blank} with no text",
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
        regions=list(map(RegionScore, game.boxes.clamp(0, 1).tolist(), region_scores.tolist())),
        printed_caption=picture_only - game.without_printed_caption() if meme.text_boxes and len(game.boxes) else None,
        convergence_error=error,
        members=score.members,
    )


def _attribute(game: "_Game", method: str, difference: float) -> tuple[Tensor, float]:
    """A score for each player, and the convergence error."""
    whole = torch.ones(1, game.size)
    if method == "integrated-gradients":
        # The gradients of base-size members take gigabytes for each step.
        steps_at_once = 1 if game.scorer.manifest.needs_regions else 4
        scores, delta = IntegratedGradients(game.faded).attribute(
            whole, n_steps=GRADIENT_STEPS, internal_batch_size=steps_at_once, return_convergence_delta=True
        )
        return scores[0].detach().float(), delta.item()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        if method == "shapley":
            sampling = ShapleyValueSampling(game.removed)
            scores = sampling.attribute(whole, n_samples=SHAPLEY_SAMPLES, perturbations_per_eval=VERSIONS_AT_ONCE)
        else:
            scores = FeatureAblation(game.removed).attribute(whole, perturbations_per_eval=VERSIONS_AT_ONCE)
    return scores[0], scores.sum().item() - difference


class _Game:
    """The score as a function of which players are kept: first the phrases of the text, then the picture's boxes.

    A phrase is one word of the caption, or a few where it has more than MAX_PHRASES. The whole post is one phrase.
    """

    def __init__(self, scorer: Scorer, meme: MemeInput) -> None:
        self.scorer, self.meme = scorer, meme
        words = len(meme.caption.split())
        phrases = min(words, MAX_PHRASES)
        phrase_of = [i * phrases // words for i in range(words)] + [phrases] * len(meme.post.split())
        self.phrase_of, self.phrases = torch.tensor(phrase_of, dtype=torch.long), len(set(phrase_of))
        if scorer.manifest.needs_regions:
            self.boxes = read_regions(meme)[1]
        else:
            self.boxes = GRID_BOXES if meme.load_picture else GRID_BOXES[:0]
        self.size = self.phrases + len(self.boxes)
        self.text_encoders = [encoder for encoder in scorer.encoders if encoder.modality == "text"]
        self.picture_encoders = [encoder for encoder in scorer.encoders if encoder.modality == "picture"]

        self.whole_text, self.whole_picture = (
            self._cached(self.text_encoders, meme),
            self._cached(self.picture_encoders, meme),
        )
        self.no_text = self._cached(self.text_encoders, MemeInput(""))
        if scorer.manifest.needs_regions:
            self.no_picture = self._hidden(WHOLE_BOX)
        else:
            self.no_picture = self._cached(self.picture_encoders, MemeInput(""))
        # Most versions differ in one modality only, so each text and each picture is encoded once.
        self.texts = {(0,) * self.phrases: self.no_text, (1,) * self.phrases: self.whole_text}
        self.pictures = {(0,) * len(self.boxes): self.no_picture, (1,) * len(self.boxes): self.whole_picture}

    @torch.no_grad()
    def coalitions(self) -> list[float]:
        """The logits of text and picture, text alone, picture alone, and neither."""
        texts, pictures = (self.whole_text, self.no_text), (self.whole_picture, self.no_picture)
        return self._logits([text | picture for picture in pictures for text in texts])[[0, 2, 1, 3]].tolist()

    @torch.no_grad()
    def without_printed_caption(self) -> float:
        return self._logits([self.no_text | self._hidden(torch.tensor(self.meme.text_boxes).float())]).item()

    @torch.no_grad()
    def removed(self, keep: Tensor) -> Tensor:
        """`keep` (versions, players) is 0 or 1. Words are deleted, and boxes hidden."""
        texts = [tuple(row) for row in keep[:, : self.phrases].int().tolist()]
        pictures = [tuple(row) for row in keep[:, self.phrases :].int().tolist()]
        if new := sorted(set(texts) - self.texts.keys()):
            memes = [self._with_phrases(kept) for kept in new]
            self.texts.update(zip(new, _apart({e.spec: e.encode(memes) for e in self.text_encoders}), strict=True))
        if new := sorted(set(pictures) - self.pictures.keys()):
            rows = self._fade(self.picture_encoders, Shown(torch.tensor(new).float(), self.boxes))
            self.pictures.update(zip(new, _apart(rows), strict=True))
        return self._logits([self.texts[t] | self.pictures[p] for t, p in zip(texts, pictures, strict=True)])

    def faded(self, keep: Tensor) -> Tensor:
        """`keep` (versions, players) runs from 0 to 1, and gradients reach it through the encoders."""
        keep = keep.float()
        text = self._fade(self.text_encoders, Shown(keep[:, self.phrase_of]))
        logits = self._logits([text | self._fade(self.picture_encoders, Shown(keep[:, self.phrases :], self.boxes))])
        # A baseline may not see the only modality that a meme has. Its gradient is then zero, and not missing.
        return logits + 0 * keep.sum(dim=1)

    def _with_phrases(self, kept: tuple[int, ...]) -> MemeInput:
        caption = zip(self.meme.caption.split(), self.phrase_of.tolist(), strict=False)
        words = [word for word, phrase in caption if kept[phrase]]
        return replace(self.meme, caption=" ".join(words), post=self.meme.post if kept[-1] else "")

    def _cached(self, encoders: list[Encoder], meme: MemeInput) -> Rows:
        return {encoder.spec: encode_cached(encoder, [meme], self.scorer.cache) for encoder in encoders}

    def _fade(self, encoders: list[Encoder], shown: Shown) -> Rows:
        return {encoder.spec: encoder.encode_faded(self.meme, shown) for encoder in encoders}

    def _hidden(self, boxes: Tensor) -> Rows:
        return self._fade(self.picture_encoders, Shown(torch.zeros(1, len(boxes)), boxes))

    def _logits(self, versions: list[Rows]) -> Tensor:
        features = {spec: Tokens.stack([row for rows in versions for row in rows[spec]]) for spec in versions[0]}
        return self.scorer.ensemble(features)[0].cpu()


def _apart(rows: Rows) -> list[Rows]:
    """One entry for each version."""
    return [
        {spec: [row] for spec, row in zip(rows, version, strict=True)} for version in zip(*rows.values(), strict=True)
    ]
