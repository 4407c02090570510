"""word2vec with negative sampling (Mikolov et al., 2013)."""

from torch import einsum
from torch.nn.functional import softplus

from wordshapes.training.window_torch import Totals, Windows


def compute_cbow_loss(windows: Windows) -> Totals:
    """Return the loss of predicting each center of `windows` from its mean context vector."""
    context, centers, negatives, context_mask = windows
    sizes = context_mask.sum(-1)  # (segments, SEGMENT_SIZE)
    mean = (context * context_mask[..., None]).sum(2) / sizes.clamp(min=1)[..., None]
    positive_loss = softplus(-(mean * centers).sum(-1))
    negative_loss = softplus(einsum("scd,scnd->scn", mean, negatives)).sum(-1)
    return ((positive_loss + negative_loss) * (sizes > 0)).sum(), (sizes > 0).sum()


def compute_skipgram_loss(windows: Windows) -> Totals:
    """Return the loss of predicting each context word of `windows` from its center."""
    context, centers, negatives, context_mask = windows
    positive_loss = softplus(-einsum("scd,scwd->scw", centers, context))
    negative_loss = softplus(einsum("scd,scnd->scn", centers, negatives)).sum(-1, keepdim=True)
    return ((positive_loss + negative_loss) * context_mask).sum(), context_mask.sum()
