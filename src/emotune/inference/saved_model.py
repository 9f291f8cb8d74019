"""The `model/` folder: JSON and safetensors, with a format version and checksums."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save

from emotune.audio.preparation import AudioSettings
from emotune.cache import file_fingerprint, fingerprint
from emotune.errors import UserError
from emotune.features.feature_set import FeatureSet, Layout
from emotune.files import write_json
from emotune.inference.classifier import Branch, Classifier
from emotune.inference.familiarity import Familiarity
from emotune.inference.migrations import MODEL_VERSION, migrated_model
from emotune.models.model import Model, State
from emotune.settings import build, describe
from emotune.tasks.calibration import Calibration, RatingCalibration
from emotune.tasks.task import Task
from emotune.text.transcriber import Transcriber

DESCRIPTION, WEIGHTS = "model.json", "weights.safetensors"


@dataclass(frozen=True)
class SavedModel:
    classifier: Classifier
    audio: AudioSettings
    """How recordings are checked, cut at their pauses and transcribed. Each branch has its own for its features."""
    familiarity: Familiarity | None
    transcriber: dict[str, Any] | None
    """A spec, built only when audio needs transcribing."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        classifier, tensors = self.classifier, State()
        features = [branch.features for branch in classifier.branches]
        for index, branch in enumerate(classifier.branches):
            if features.index(branch.features) == index:  # branches with equal features share the first one's weights
                branch.features.save_weights(folder / f"features{index}")
            for member, state in enumerate(branch.members):
                tensors |= {f"{index}.{member}.{name}": tensor.contiguous().clone() for name, tensor in state.items()}
        (folder / WEIGHTS).write_bytes(save(tensors))
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        description = {
            "format_version": MODEL_VERSION,
            "task": describe(classifier.task),
            "audio": describe(self.audio),
            "branches": [
                {name: describe(getattr(b, name)) for name in ("audio", "features", "layout", "model")}
                | {"per_speaker": b.per_speaker}
                for b in classifier.branches
            ],
            "calibration": describe(classifier.calibration),
            "familiarity": self.familiarity and describe(self.familiarity),
            "transcriber": self.transcriber,
            "files": {path.relative_to(folder).as_posix(): file_fingerprint(path) for path in files},
        }
        write_json(folder / DESCRIPTION, description | {"checksum": fingerprint(description)})

    @classmethod
    def load(cls, run: Path) -> "SavedModel":
        folder = run if (run / DESCRIPTION).exists() else run / "model"
        description, tensors = migrated_model(_verified(folder, run), load_file(folder / WEIGHTS))

        def part(kind: Any, spec: dict[str, Any] | None) -> Any:
            return spec and build(kind, spec, DESCRIPTION, trusted=False)

        members: dict[int, dict[int, State]] = {}
        for key, tensor in tensors.items():
            branch, member, name = key.split(".", 2)
            members.setdefault(int(branch), {}).setdefault(int(member), {})[name] = tensor
        task = part(Task, description["task"])
        calibration = part(Calibration if task.chooses else RatingCalibration, description["calibration"])
        features = [part(FeatureSet, spec["features"]) for spec in description["branches"]]
        branches = [
            Branch(
                part(AudioSettings, spec["audio"]),
                features[index].with_weights(folder.absolute() / f"features{features.index(features[index])}"),
                spec["per_speaker"],
                part(Layout, spec["layout"]),
                part(Model, spec["model"]),
                task.outputs,
                [state for _, state in sorted(members[index].items())],
            )
            for index, spec in enumerate(description["branches"])
        ]
        return cls(
            Classifier(task, branches, calibration),
            part(AudioSettings, description["audio"]),
            part(Familiarity, description["familiarity"]),
            description["transcriber"],
        )

    def build_transcriber(self) -> Transcriber | None:
        return build(Transcriber, self.transcriber, DESCRIPTION, trusted=False) if self.transcriber else None


def _verified(folder: Path, run: Path) -> dict[str, Any]:
    def damaged(name: str) -> UserError:
        return UserError(f"{folder / name} is damaged or missing. Copy the whole model folder again.")

    if not (folder / DESCRIPTION).is_file():
        raise UserError(f"{run} holds no saved model (no {DESCRIPTION}). Name a run's output folder, or its model/.")
    try:
        description: dict[str, Any] = json.loads((folder / DESCRIPTION).read_bytes())
        version = int(description["format_version"])
    except (ValueError, KeyError, TypeError):
        raise damaged(DESCRIPTION) from None
    if version > MODEL_VERSION:
        raise UserError(
            f"{folder} has format version {version}; this emotune reads up to {MODEL_VERSION}. Upgrade emotune."
        )
    if description.pop("checksum", None) != fingerprint(description):
        raise damaged(DESCRIPTION)
    for name, checksum in description["files"].items():
        if not (folder / name).is_file() or file_fingerprint(folder / name) != checksum:
            raise damaged(name)
    return description
