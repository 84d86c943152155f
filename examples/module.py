"""A torch module. Run this file, or give it to a command with --plugin."""

from torch import nn

from boldbench.benchmark import run
from boldbench.registry import from_torch, register


class MyNet(nn.Module):
    def __init__(self, rois):
        super().__init__()
        self.frame, self.out = nn.Sequential(nn.Linear(rois, 32), nn.ReLU()), nn.Linear(32, 1)

    def forward(self, series):  # (subject, frame, ROI)
        return self.out(self.frame(series).mean(1))


register("baselines", "my_net")(from_torch(MyNet, recipe={"lr": 0.01, "epochs": 20}))

if __name__ == "__main__":
    print(run("my_net", "demo:subjects=120,rois=20").verdict)
