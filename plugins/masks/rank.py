"""ROI-rank masking: the transformer paper's section 3.5 and Figure 6."""

import math
from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from ...registry import Axis, Count, Rate
from ...registry.nn import Mask, Pairs


@dataclass(frozen=True)
class Rank(Mask):
    """Each query keeps its `k` highest-scoring keys, ranked after dropout on a copy of the scores.

    The softmax is over the original scores of those keys, and no gradient flows through the choice.
    """

    k: Count = 60
    _: KW_ONLY
    dropout: Rate = 0.1
    axis: Axis = "roi"

    version = 1
    operation = "rank"
    decided = (
        "Ties go to the lower index, and ranks are taken on float32 scores.",
        "With k at or above the number of tokens, attention is dense.",
        "A key that is left out scores −∞. The mask does not multiply the scores.",
    )

    def keep(self, pairs: Pairs) -> Tensor:
        k = min(self.k, pairs.shape[-1])
        # NaN ranks first, so that it reaches the loss and fails the job instead of hiding.
        ranked = pairs.scores_after_dropout(self.dropout).nan_to_num(math.inf, math.inf, -math.inf)
        least = ranked.topk(k, sorted=False).values.amin(-1, keepdim=True)
        above, tied = ranked > least, ranked == least
        return above | (tied & (tied.cumsum(-1) <= k - above.sum(-1, keepdim=True)))
