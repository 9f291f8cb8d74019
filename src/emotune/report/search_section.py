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
    metric: str
    rows: list[dict[str, Any]]
    """The trials of the search that chose the saved model."""
    keys: list[str]
    used: list[int]
    """The numbers of the trials that make up the saved model, the best first."""
    importance: dict[str, float]
    workers: int
    seconds: float
    extra: dict[str, Any] = field(default_factory=dict)
    """What is learnt only in testing, such as the gain over the default."""

    @property
    def winner(self) -> dict[str, Any]:
        return next(row for row in self.rows if row["number"] == self.used[0])

    @property
    def metrics(self) -> dict[str, Any]:
        return {
            "trials": len(self.rows),
            "winner": self.winner["number"],
            "used": self.used,
            self.metric: self.winner["value"],
            f"default_{self.metric}": self.rows[0]["value"],
            "worker_seconds": round(self.workers * self.seconds, 1),
        } | self.extra

    @property
    def counts(self) -> dict[str, int]:
        return {state: sum(row["state"] == state for row in self.rows) for state in ("complete", "pruned", "failed")}

    def _shown(self, score: float) -> str:
        return percent(score) if self.metric == "uar" else f"{score:.3f}"

    def leaderboard(self) -> Table:
        """Of `auto`'s candidates. Other searches have none."""
        scored = sorted(
            (row for row in self.rows if "ms" in row and row["value"] is not None), key=lambda row: -row["value"]
        )
        rows = [
            [
                f"{row['family']}: {row['candidate']}" + "".join(f", {key}={row[key]}" for key in self.keys[3:]),
                str(row["copies"] or ""),
                self._shown(row["value"]),
                f"{row['ms']:.0f}",
                "yes" * (row["number"] in self.used),
            ]
            for row in scored
        ]
        return (
            [
                ["candidate", "altered copies", f"validation {self.metric.upper()}", "CPU ms an item", "in the model"],
                *rows,
            ]
            if rows
            else []
        )

    def winner_table(self) -> Table:
        def shown(value: Any) -> str:
            return f"{value:.4g}" if isinstance(value, float) else str(value)

        default, used = self.rows[0], [row for number in self.used for row in self.rows if row["number"] == number]
        keys = [key for key in PAPER_NAMES if key in self.winner] + [key for key in self.keys if key not in PAPER_NAMES]
        others = [row for row in used[1:] if row is not default]
        titles = [f"winner (trial {self.used[0]})", *(f"averaged in (trial {row['number']})" for row in others)]
        columns = [self.winner, *others, default]
        return [
            ["hyperparameter", *titles, "default" + ", averaged in" * (default in used[1:])],
            *([PAPER_NAMES.get(key, key), *(shown(row.get(key)) for row in columns)] for key in keys),
            [
                f"Validation {self.metric.upper()}",
                *("failed" if row["value"] is None else self._shown(row["value"]) for row in columns),
            ],
        ]
