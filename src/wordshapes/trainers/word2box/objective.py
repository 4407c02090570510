"""Word2Box (Dasgupta et al., 2022): a word overlaps its context more than negative samples do."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from wordshapes.embeddings.boxes.algebra import Box, BoxAlgebra
from wordshapes.trainers.word2box.settings import NLL_EPSILON, SIZE_SHARPNESS, Word2BoxSettings
from wordshapes.training.window_torch import Totals, Windows

_UNBOUNDED = 1e30  # A box with corners at ± this value changes no intersection.


class Word2BoxObjective:
    def __init__(self, settings: Word2BoxSettings) -> None:
        self.settings, self.temperature = settings, settings.intersection_temperature
        self.algebra = BoxAlgebra(self.temperature, settings.volume_sharpness, torch)

    def __call__(self, windows: Windows) -> Totals:
        """An example is a center in CBOW, and a (center, context word) pair in skip-gram."""
        centers = self._build_boxes(windows.centers[:, :, None])
        negatives = self._build_boxes(windows.negatives)
        context, mask = self._build_boxes(windows.context), windows.context_mask
        if self.settings.mode == "cbow":
            query, positives = self._intersect_context(context, mask), centers
            mask = mask.any(-1, keepdim=True)
        else:
            query, positives = centers, context
        positive_scores = self._score_overlap(query, positives)[..., None]  # (..., examples, 1)
        negative_scores = self._score_overlap(query, negatives)[:, :, None]  # (..., 1, negatives)
        return (self._compute_losses(positive_scores, negative_scores) * mask).sum(), mask.sum()

    def _build_boxes(self, rows: Tensor) -> Box:
        lower, upper = (half[..., : self.settings.dim] for half in rows.chunk(2, dim=-1))
        if self.settings.box == "corner_and_size":
            upper = lower + softplus(upper, beta=SIZE_SHARPNESS)
        # `damping` is zero, but it scales down the gradient component that grows all sides equally.
        radius = (upper - lower).mean(-1, keepdim=True) / 2
        damping = self.settings.size_damping * (radius - radius.detach())
        return Box(lower + damping, upper - damping)

    def _intersect_context(self, context: Box, mask: Tensor) -> Box:
        """Intersect each window's boxes: (..., span, dim) -> (..., 1, dim)."""
        # A fully masked window excludes nothing, which keeps its gradient finite.
        is_excluded = (~mask & mask.any(-1, keepdim=True))[..., None]

        def compute_smooth_max(corners: Tensor) -> Tensor:
            corners = corners.masked_fill(is_excluded, -_UNBOUNDED)
            if self.temperature == 0:
                return corners.amax(2, keepdim=True)
            return self.temperature * (corners / self.temperature).logsumexp(2, keepdim=True)

        return Box(compute_smooth_max(context.lower), -compute_smooth_max(-context.upper))

    def _score_overlap(self, query: Box, candidates: Box) -> Tensor:
        return self.algebra.log_volume(self.algebra.intersect(query, candidates))

    def _compute_losses(self, positive: Tensor, negative: Tensor) -> Tensor:
        if self.settings.loss == "max_margin":
            return (negative - positive + self.settings.resolved_margin).relu().sum(-1)
        # Volumes have no absolute scale, so each is normalized by the negative samples' total.
        scale = self.settings.resolved_scale
        normalizer = (negative / scale).logsumexp(-1, keepdim=True)
        positive, negative = positive / scale - normalizer, negative / scale - normalizer
        loss = softplus(-positive[..., 0])
        if self.settings.loss == "nce":
            loss = loss + softplus(negative).sum(-1)
        elif self.settings.loss == "nll":
            probabilities = (negative - softplus(positive)).exp()  # with the positive included
            loss = loss - (1 + NLL_EPSILON - probabilities).log().sum(-1)
        return scale * loss
