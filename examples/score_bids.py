"""Scores bids with a small PyTorch model, whose tensors never leave the GPU."""

from typing import Any

import torch

from flink_gpu import udf


@udf(inputs=["BIGINT", "BIGINT", "BIGINT"], returns="FLOAT", arrays="cupy", name="score_bid")
class ScoreBid:
    """A score from 0 to 1. A worker makes one instance, and so loads the model once."""

    def __init__(self) -> None:
        # The weights are random. Trained ones would travel in python.files, beside this file.
        torch.manual_seed(7)
        self.model = torch.nn.Sequential(
            torch.nn.Linear(3, 32),
            torch.nn.ReLU(),
            torch.nn.Linear(32, 32),
            torch.nn.ReLU(),
            torch.nn.Linear(32, 1),
            torch.nn.Sigmoid(),
        ).to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, auction: Any, bidder: Any, price: Any) -> torch.Tensor:
        with torch.no_grad():
            columns = [torch.from_dlpack(column) for column in (auction, bidder, price)]
            return self.model(torch.stack(columns, dim=1).float().log1p()).squeeze(1)
