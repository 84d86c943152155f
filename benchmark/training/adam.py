"""Torch's fused Adam and AdamW, without `torch.optim.Optimizer`, which imports the compiler."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from ...registry import Recipe


class Adam:
    def __init__(
        self, parameters: Sequence[Tensor], recipe: Recipe, replayed: bool = False
    ) -> None:
        self.parameters, self.recipe = list(parameters), recipe
        self.means = [torch.zeros_like(p) for p in parameters]
        self.squares = [torch.zeros_like(p) for p in parameters]
        self.steps = [torch.zeros((), device=p.device) for p in parameters]
        # A captured graph reads the rate from a tensor, so that a schedule still reaches it.
        device = self.parameters[0].device
        self.lr = torch.tensor(recipe.lr, device=device) if replayed else recipe.lr

    def set_rate(self, lr: float) -> None:
        self.lr = self.lr.fill_(lr) if isinstance(self.lr, Tensor) else lr

    @property
    def tensors(self) -> list[Tensor]:
        """All that it remembers."""
        return [*self.means, *self.squares, *self.steps]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        # The fused kernel walks memory, so each gradient must be laid out as its parameter is.
        laid_out = [
            g if g.stride() == p.stride() else torch.empty_like(p).copy_(g)
            for p, g in zip(self.parameters, gradients, strict=True)
        ]
        adam(
            self.parameters, laid_out, self.means, self.squares, [], self.steps,
            fused=True, capturable=isinstance(self.lr, Tensor),
            amsgrad=False, maximize=False, beta1=0.9, beta2=0.999, eps=1e-8,
            lr=self.lr, weight_decay=self.recipe.weight_decay,
            decoupled_weight_decay=self.recipe.optimizer == "adamw",
        )  # fmt: skip
