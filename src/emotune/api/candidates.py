"""A portfolio's candidates as configs, and as the points of a search space."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from emotune.api.composition import Composer
from emotune.api.config import Config, resolved
from emotune.api.space import Configurator, Space, distributions, plain
from emotune.search.distributions import Params
from emotune.search.portfolio import Portfolio
from emotune.settings import flattened, nested

KEYS = ["family", "candidate", "augmented"]
WIDEST = "widest"
CANDIDATES_OWN = ("optimizer.", "augment", "audio.mask_db", "data.batch_size", "trainer.max_epochs", "trainer.patience")


@dataclass(frozen=True)
class Candidates:
    """Each is composed when it is first needed."""

    portfolio: Portfolio
    compose: Composer
    fixed: Sequence[str]
    configurator: Configurator = field(default_factory=lambda: Configurator(KEYS, {}))

    def points(self, family: str, augmented: bool) -> list[Params]:
        return [_point(family, name, augmented) for name in self.portfolio.families[family].candidates]

    def widest(self, family: str, augmented: bool) -> Params:
        return _point(family, WIDEST, augmented)

    def config(self, point: Params) -> Config:
        if (key := json.dumps([point[name] for name in KEYS])) not in self.configurator.bases:
            family = self.portfolio.families[point["family"]]
            own = family.candidates.get(point["candidate"], ["model=linear"])
            overrides = [*self.fixed, *family.features, *own, *["augment=[]"] * (not point["augmented"])]
            self.configurator.bases[key] = plain(self.compose(overrides))
        return self.configurator.config(point)

    def space(self, queue: Sequence[Params]) -> Space:
        """With the points to try, in their order."""
        widest = list({point["family"]: self.widest(point["family"], point["augmented"]) for point in queue}.values())
        for point in (*queue, *widest):
            self.config(point)
        names = dict.fromkeys(name for family in self.portfolio.families.values() for name in family.candidates)
        choices = zip(KEYS, [list(self.portfolio.families), list(names), ["false", "true"]], strict=True)
        ranges = {key: f"choice({','.join(values)})" for key, values in choices}
        return Space(distributions(ranges), queue[0], {}, self.configurator, ranges, list(queue), widest)


def repeatable(config: Config) -> Config:
    """The config that repeats the search. What candidates differ in stays open, unless the user has set it."""
    usual = flattened(resolved(Composer.of("auto")([])))
    fixed = {
        key: value
        for key, value in flattened(config).items()
        if not key.startswith(("features.", "model."))
        and not (key.startswith(CANDIDATES_OWN) and value == usual.get(key))
    }
    # Or the keys of these groups' defaults would mix with the stored ones.
    replaced = [{f"override {group}": None} for group in ("data", "logger", "transcriber", "portfolio")]
    return {"defaults": ["auto", "_self_", *replaced]} | nested(fixed) | {"hydra": {"mode": "MULTIRUN"}}


def _point(*values: Any) -> Params:
    return dict(zip(KEYS, values, strict=True))
