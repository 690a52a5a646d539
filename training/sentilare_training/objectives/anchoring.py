"""Holds a token's state near the one that the base model gives it, while it learns the stars.

Stars alone draw all of a clause's tokens together. That erases what tells one word from the
next, which a model needs later to find terms and categories.
"""

from copy import deepcopy

import torch
from torch import Tensor

from sentilare.models.batch import Batch, Output, gather
from sentilare.models.task_model import JointModel, TaskModel
from sentilare.tasks import TERM_POLARITY

_DRIFT_WEIGHT = 2.0


class AnchoredModel(JointModel):
    """A joint model whose loss also counts how far its states are from its base's."""

    def __init__(self, model: TaskModel, device: torch.device) -> None:
        """Take over `model`'s encoder, which must still be the base's."""
        base = deepcopy(model).requires_grad_(False).eval().to(device)
        super().__init__(model.transformer, model.spec)
        self.load_weights(model.state_dict())
        self._base_states = base.states  # A submodule would be trained, partitioned and saved.

    def forward(self, batch: Batch) -> Output | dict[str, Tensor]:
        head, rows = self.tasks[TERM_POLARITY], batch.heads[TERM_POLARITY]
        if rows.target is None or rows.weight is None:
            return super().forward(batch)
        states = gather(self.states(batch.tokens, batch.keep), rows)
        anchors = gather(self._base_states(batch.tokens, batch.keep), rows)
        logits = self.classify(TERM_POLARITY, states, rows.mask)
        stars = head.loss(logits.float(), rows.target) * rows.weight
        drift = (1 - torch.cosine_similarity(states.float(), anchors, -1)).sum() * rows.weight
        parts = {"token_loss": stars.detach(), "drift": drift.detach()}
        return Output(stars + _DRIFT_WEIGHT * drift, parts)
