"""A portfolio's candidates as configs, and as the points of a search space."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from emotune.api.composition import Composer
from emotune.api.config import Config, resolved
from emotune.api.space import Configurator, Space, distributions, plain
from emotune.corpora.item import Item
from emotune.search.distributions import Params
from emotune.search.portfolio import Family
from emotune.settings import flattened, nested

KEYS = ["family", "candidate", "copies"]
ALSO_WEIGHT = "trainer.also_weight"
# Added corpora count in full beside this many items of one's own, and the less the more there are.
FEW_ITEMS = 100
WIDEST = "widest"
MOST_COPIES = 32
CANDIDATES_OWN = ("optimizer.", "augment", "audio.mask_db", "data.batch_size", "trainer.max_epochs", "trainer.patience")


@dataclass(frozen=True)
class Candidates:
    """Each is composed when it is first needed."""

    families: dict[str, Family]
    compose: Composer
    fixed: Sequence[str]
    also_weights: Sequence[float] = ()
    """For the items of added corpora, the likeliest first."""
    configurator: Configurator = field(default_factory=lambda: Configurator(KEYS, {}))

    @property
    def keys(self) -> list[str]:
        return KEYS + [ALSO_WEIGHT] * bool(self.also_weights)

    def points(self, family: str, copies: int) -> list[Params]:
        """The first candidate is also tried at each other weight."""
        first, *others = (self._point(family, name, copies) for name in self.families[family].candidates)
        return [first, *(first | {ALSO_WEIGHT: weight} for weight in self.also_weights[1:]), *others]

    def widest(self, family: str, copies: int) -> Params:
        return self._point(family, WIDEST, copies)

    def _point(self, *values: Any) -> Params:
        return dict(zip(self.keys, [*values, *self.also_weights[:1]], strict=True))

    def config(self, point: Params) -> Config:
        if (key := json.dumps([point[name] for name in KEYS])) not in self.configurator.bases:
            family = self.families[point["family"]]
            own = family.candidates.get(point["candidate"], ["model=linear"])
            base = plain(self.compose([*self.fixed, *family.features, *own]))
            self.configurator.bases[key] = base | {"augment": base["augment"][: point["copies"]]}
        return self.configurator.config(point)

    def space(self, queue: Sequence[Params]) -> Space:
        """With the points to try, in their order."""
        widest = list({point["family"]: self.widest(point["family"], point["copies"]) for point in queue}.values())
        for point in (*queue, *widest):
            self.config(point)
        names = dict.fromkeys(name for family in self.families.values() for name in family.candidates)
        choices = zip(KEYS, [list(self.families), list(names), map(str, range(MOST_COPIES + 1))], strict=True)
        ranges = {key: f"choice({','.join(values)})" for key, values in choices}
        if self.also_weights:
            ranges[ALSO_WEIGHT] = f"choice({','.join(map(str, self.also_weights))})"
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


def also_weights(items: Sequence[Item]) -> list[float]:
    """Those worth trying, the likeliest first. None without an added corpus."""
    if not any(item.split == "also" for item in items):
        return []
    own = sum(item.split not in ("also", "test") for item in items)
    likeliest = float(f"{min(1, FEW_ITEMS / own):.1g}")
    return list(dict.fromkeys([likeliest, 1.0, float(f"{likeliest / 10:.1g}")]))
