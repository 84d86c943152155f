"""A network's passes over one batch: a training step, or its outputs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.backends import cudnn

from ...registry import BenchError, Network, Recipe
from ...registry.nn import Batch, Kernels, drawing_from
from ...registry.nn.workers import even_slices, subnormals_as_zero, workers
from ...registry.protocols import HasLoss
from .adam import Adam
from .allocator import keep_freed_memory, large_blocks_kept
from .devices import choose_dtype
from .graphs import Replayed, should_replay

# Frames and ROIs in a bfloat16 chunk: enough to repay the Python around them, few enough to stay
# in the cache. A float32 chunk has half as many.
CHUNK_TOKENS = 2000
SMALL_NETWORK, ITS_CHUNKS = 150_000, 6  # weights. On crops, such a network needs larger chunks.


class Engine(contextlib.ExitStack):
    """Use it in a `with` block, which holds the CPU's workers or CUDA's graphs.

    On the CPU a batch is cut into chunks whose gradients are summed in order. That equals the
    whole batch's gradient only if subjects do not interact, so a network where they do is not cut.
    """

    def __init__(self, module: nn.Module, recipe: Recipe, device: torch.device, network: Network):
        super().__init__()
        self.module, self.recipe, self.device = module, recipe, device
        self.dtype = choose_dtype(recipe.precision, device)
        self.kernels = Kernels(recipe.kernels)
        self.parameters = [p for p in module.parameters() if p.requires_grad]
        batch_norm = any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in module.modules())
        self.interacts, self.pretext = network.interacts or batch_norm, network.pretext
        self._chunked = device.type == "cpu" and not self.interacts
        small = network.reads == "crops" and sum(p.numel() for p in self.parameters) < SMALL_NETWORK
        self._chunk_scale = ITS_CHUNKS if small else 1
        self.replays = device.type == "cuda" and should_replay(
            recipe, network, module, self.kernels
        )
        self._least_chunk = network.least_chunk
        self._pool: Executor | None = None
        self._own_loss = module.loss if isinstance(module, HasLoss) else None

    def __enter__(self) -> "Engine":
        if self._chunked:
            keep_freed_memory()
            self._pool = self.enter_context(workers())
        elif self.device.type == "cpu":
            self.enter_context(large_blocks_kept())
        elif self.device.type == "cuda":  # cuDNN's float32 would otherwise keep ten bits
            self.enter_context(cudnn.flags(enabled=True, deterministic=True, allow_tf32=False))
        self.enter_context(subnormals_as_zero())
        return self

    @functools.cached_property
    def optimizer(self) -> Adam:
        return Adam(self.parameters, self.recipe, self.replays)

    def step(self, batch: Batch, labels: Tensor, keys: Tensor) -> Tensor:
        """One update, with dropout drawn from `keys`. Returns the loss, still on the device."""
        if self.replays:
            return self._replayed(labels, keys, *batch.tensors)
        return self._update(batch, labels, keys)

    @functools.cached_property
    def _replayed(self) -> Replayed:
        graphs = Replayed(lambda labels, keys, *inputs: self._update(Batch(*inputs), labels, keys))
        # Left to the garbage collector, they could be freed during a later capture, and end it.
        self.callback(delattr, self, "_replayed")
        return graphs

    def _update(self, batch: Batch, labels: Tensor, keys: Tensor) -> Tensor:
        def gradients(rows: slice) -> list[Tensor]:
            loss = self.loss(batch[rows], labels[rows], keys[rows])
            loss = loss * (len(labels[rows]) / len(labels))
            found = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
            return [loss.detach(), *found]

        self.module.train()
        loss, *summed = self._over_chunks(gradients, batch, self.dtype, _sum)
        self.optimizer.step(_clipped(summed, self.recipe.clip) if self.recipe.clip else summed)
        return loss

    def loss(self, batch: Batch, labels: Tensor, keys: Tensor) -> Tensor:
        """The training loss of a batch, in one piece."""
        with drawing_from(keys), self._computing(self.dtype):
            return self._loss(batch, labels)

    def outputs(self, batch: Batch, dtype: torch.dtype) -> Tensor:
        return self.evaluate(lambda rows: self._outputs(batch[rows]), batch, dtype)

    def total_loss(self, batch: Batch, labels: Tensor) -> Tensor:
        """The loss that training lowers, summed over these subjects, with no dropout."""

        def total(rows: slice) -> Tensor:
            return self._loss(batch[rows], labels[rows])[None] * len(labels[rows])

        return self.evaluate(total, batch, self.dtype).sum()

    def evaluate(self, work: Callable[[slice], Tensor], batch: Batch, dtype: torch.dtype) -> Tensor:
        """What `work` gives for each chunk's rows, joined, with no dropout."""

        def forward(rows: slice) -> Tensor:
            with torch.no_grad(), self._computing(dtype):
                return work(rows)

        self.module.eval()
        return self._over_chunks(forward, batch, dtype, lambda chunks: torch.cat(list(chunks)))

    def _loss(self, batch: Batch, labels: Tensor) -> Tensor:
        if self._own_loss:
            return self._own_loss(batch, labels)
        return F.binary_cross_entropy_with_logits(self._outputs(batch), labels)

    def _outputs(self, batch: Batch) -> Tensor:
        logits = self.module(batch)
        if logits.shape != (len(batch),) and not self.pretext:
            raise BenchError(
                f"A network gives one logit a subject, here ({len(batch)},). "
                f"This one gave {tuple(logits.shape)}."
            )
        return logits.float()

    @contextlib.contextmanager
    def _computing(self, dtype: torch.dtype) -> Iterator[None]:
        narrow = dtype != torch.float32
        autocast = torch.autocast(self.device.type, dtype if narrow else None, narrow, False)
        with self.kernels.active(), autocast:
            yield

    def _over_chunks[T](
        self,
        work: Callable[[slice], Any],
        batch: Batch,
        dtype: torch.dtype,
        join: Callable[[Iterator[Any]], T],
    ) -> T:
        rows = even_slices(len(batch), self._chunk_count(batch, dtype) if self._chunked else 1)
        if self._pool is not None:
            before = torch.get_rng_state()
            joined = join(self._pool.map(work, rows))
            if torch.equal(torch.get_rng_state(), before):
                return joined
            # A layer drew from torch's one generator, and threads race for it. Go in order instead.
            self.close()
            self._pool = None
            self.enter_context(subnormals_as_zero())
            torch.set_rng_state(before)
        return join(map(work, rows))

    def _chunk_count(self, batch: Batch, dtype: torch.dtype) -> int:
        """One, or an even number, since an odd one leaves a core idle. Cores do not change it."""
        each = sum(batch.series.shape[1:]) + sum(batch.connectivity.shape[2:])
        fitting = CHUNK_TOKENS * 2 / dtype.itemsize / each
        if len(batch) <= fitting:
            return 1
        size = max(fitting * self._chunk_scale, self._least_chunk)
        return min(2 * max(round(len(batch) / size / 2), 1), len(batch))


def _sum(chunks: Iterator[list[Tensor]]) -> list[Tensor]:
    # The first sum is not in place, since autograd may hand one tensor to two parameters.
    totals = next(chunks)
    if second := next(chunks, None):
        totals = list(torch._foreach_add(totals, second))
    for chunk in chunks:
        torch._foreach_add_(totals, chunk)
    return totals


def _clipped(gradients: list[Tensor], most: float) -> list[Tensor]:
    """Scaled together to a norm of at most `most`, without waiting for the device."""
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
    return list(torch._foreach_mul(gradients, most / norm.clamp(min=most)))
