"""The SC-CNN paper's recurrent comparison."""

from torch import Tensor, nn

from ...registry import Axis, BenchError
from ...registry.nn import in_float32


class OverTokens(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor, memory: Tensor | None) -> Tensor:
        with in_float32(tokens):  # rounding would add up along the sequence
            return self.lstm(tokens.to(next(self.parameters()).dtype))[0]


class BiLstm:
    """A bidirectional LSTM over the tokens."""

    version = 1
    reads_encoder = False
    decided = ("Each direction has half the width, and ROIs come in the atlas's order.",)

    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        if width % 2:
            raise BenchError(f"bilstm's two directions cannot share an odd width of {width}.")
        return OverTokens(width)
