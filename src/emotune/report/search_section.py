"""What a report says of a search."""

from dataclasses import dataclass, field
from typing import Any

from emotune.report.exports import Table
from emotune.report.summary import percent

# The rows of the paper's Tables IV and V.
PAPER_NAMES = {
    "model.activation": "Activation function",
    "data.batch_size": "Batch size",
    "model.cnn_filters": "CNN filters",
    "data.train_size": "Data train size",
    "model.dense_units": "Dense nodes",
    "model.dropout": "Dropout",
    "trainer.max_epochs": "Epochs",
    "model.l2": "L2 regularisation",
    "optimizer.lr": "Learning rate",
    "model.loss": "Loss function",
    "model.lstm_units": "LSTM units",
    "optimizer": "Optimizer",
    "model.init": "Weight initialisation",
}


@dataclass(frozen=True)
class SearchRecord:
    name: str
    rows: list[dict[str, Any]]
    """The trials of the search that chose the saved model."""
    keys: list[str]
    winner_number: int
    importance: dict[str, float]
    workers: int
    seconds: float
    extra: dict[str, Any] = field(default_factory=dict)
    """What is learnt only in testing, such as the gain over the default."""

    @property
    def winner(self) -> dict[str, Any]:
        return next(row for row in self.rows if row["number"] == self.winner_number)

    @property
    def metrics(self) -> dict[str, Any]:
        return {
            "trials": len(self.rows),
            "winner": self.winner["number"],
            "uar": self.winner["value"],
            "default_uar": self.rows[0]["value"],
            "worker_seconds": round(self.workers * self.seconds, 1),
        } | self.extra

    @property
    def counts(self) -> dict[str, int]:
        return {state: sum(row["state"] == state for row in self.rows) for state in ("complete", "pruned", "failed")}

    def leaderboard(self) -> Table:
        """Of `auto`'s candidates. Other searches have none."""
        scored = sorted(
            (row for row in self.rows if "ms" in row and row["value"] is not None), key=lambda row: -row["value"]
        )
        rows = [
            [
                f"{row['family']}: {row['candidate']}",
                "yes" * row["augmented"],
                percent(row["value"]),
                f"{row['ms']:.0f}",
                "yes" * row["is_used"],
            ]
            for row in scored
        ]
        return (
            [["candidate", "altered copies", "validation UAR", "CPU ms an item", "in the model"], *rows] if rows else []
        )

    def winner_table(self) -> Table:
        def shown(value: Any) -> str:
            return f"{value:.4g}" if isinstance(value, float) else str(value)

        default = self.rows[0]
        keys = [key for key in PAPER_NAMES if key in self.winner] + [key for key in self.keys if key not in PAPER_NAMES]
        scores = ["failed" if row["value"] is None else percent(row["value"]) for row in (self.winner, default)]
        return [
            ["hyperparameter", f"winner (trial {self.winner['number']})", "default"],
            *([PAPER_NAMES.get(key, key), shown(self.winner[key]), shown(default.get(key))] for key in keys),
            ["Validation UAR", *scores],
        ]
