"""Unseen speakers under noise, echo and telephones, and the speech detector. Needs sox."""

import damage
import numpy as np
from common import Bench, compose, row
from sklearn.metrics import recall_score

import emotune
from emotune.audio.errors import AudioError
from emotune.audio.inspection import inspect_clip, read_item
from emotune.dataset.loading import read_corpus
from emotune.features.examples import Examples
from emotune.features.extraction import compute
from emotune.files import write_csv
from emotune.inference.familiarity import feature_distances
from emotune.parallel import chunked

RATE = damage.RATE
# The augmentation and the mask were chosen on the other speakers.
TESTED = {
    "emodb": {9, 10, 14, 15},
    "ravdess": set(range(17, 25)),
    "emotale": {1, 5, 8, 11, 14, 17},
}
BABBLE_FROM = {"emodb": "emotale", "ravdess": "emodb", "emotale": "emodb"}
STUDIO = "augment=[]", "audio.detector=none", "audio.mask_db=null"
SEVERE_CLIPS = 100


def default(bench):
    studio = *STUDIO, "audio.normalize=false", "model.input_dropout=0.4", "trainer.max_epochs=30"
    _table(bench, "default", (), studio, SEVERE_CLIPS)


def best_speech(bench):
    _table(bench, "best_speech", ["experiment=best_speech"], STUDIO, 0)


def detector(bench):
    audio = compose()[0].data.audio
    row("sound", "clips", "no_speech")
    for name in ("emodb", "ravdess", "emotale", "fsdd", "timit", "demo"):
        clips = (read_item(item, RATE) for item in _items(bench, name))
        row(name, *_refused(audio, clips))
    random = np.random.default_rng(0)
    for name, effects in damage.OTHER_SOUNDS.items():
        row(name, *_refused(audio, (damage.other_sound(effects, random) for _ in range(60))))


def _refused(audio, clips):
    statuses = []
    for clip in clips:
        try:
            audio.trimmed(clip)
            statuses.append("ok")
        except AudioError as error:
            statuses.append(error.status)
    return len(statuses) - statuses.count("too_short"), statuses.count("no_speech")


def _items(bench, name):
    where = bench.corpus(name) if name != "demo" else []
    experiment, settings = compose(*where, *["data.min_count=1"] * (name == "timit"))
    return read_corpus(experiment.data.corpora[0], experiment.data, settings.workspace)


def _sample(items, size):
    return [items[index] for index in sorted(np.random.default_rng(0).permutation(len(items))[:size])]


def _table(bench, title, overrides, studio, severe_clips):
    row("corpus", "condition", "UAR", "loss", "unfamiliar, %", "no_speech, %")
    for name, held in TESTED.items():
        items = _items(bench, name)
        trained = [item for item in items if int(item.speaker) not in held]
        tested = [item for item in items if int(item.speaker) in held]
        # The run's own test set is a token, so that no time goes to augmenting clips that are only tested.
        token = {item.label: item for item in tested}.values()
        rows = [
            {"path": item.path, "label": item.label, "speaker": item.speaker, "split": split}
            for split, own in (("train", trained), ("test", token))
            for item in own
        ]
        write_csv(table := bench.work / f"{title}_{name}.csv", list(rows[0]), rows)
        common = "data=manifest", f"data.path={table}", "scenario=emotion", "robustness_clips=0", "report_figures=false"
        plain, robust = (
            [
                emotune.load(run["folder"]).saved
                for run in bench.over_seeds(f"{title}_{name}_{kind}", *common, *overrides, *own)
            ]
            for kind, own in (("studio", studio), ("robust", ()))
        )
        others = [read_item(item, RATE) for item in _sample(_items(bench, BABBLE_FROM[name]), 30)]
        talk = np.concatenate([clip / clip.std() for clip in others])
        row(name, "clean, trained for the studio", _scores(plain, tested, None)[0])
        for conditions, own in (
            (damage.conditions(talk), tested),
            (damage.severe_conditions(talk), _sample(tested, severe_clips)),
        ):
            clean = _scores(robust, own, None) if own else None
            for condition, change in conditions.items() if own else ():
                uar, *shares = clean if change is None else _scores(robust, own, change)
                row(name, condition, uar, clean[0] - uar, *shares)


def _scores(models, items, change):
    """UAR and the shares flagged and refused, in per cent. A refused clip counts as wrong.

    The models differ only in their seed, so each clip's features are computed once.
    """
    random, branch = np.random.default_rng(0), models[0].classifier.branches[0]
    clips, sounds = {}, {}
    for index, item in enumerate(items):
        samples = read_item(item, RATE)
        try:
            samples = change(samples, random).astype(np.float32) if change else samples
            clips[index], sounds[index] = inspect_clip(samples, branch.audio)
        except AudioError:
            continue
    windows = [own for batch in chunked(clips.values(), 16) for own in compute(branch.features, branch.audio, batch)]
    owners = [index for index, own in zip(clips, windows, strict=True) for _ in own]
    examples, heard = (
        [Examples.pack(branch.layout, [row for own in windows for row in own], owners)],
        np.array([*clips]),
    )
    results, labels = [], [item.label for item in items]
    for saved in models:
        predicted = np.full(len(items), "", object)
        predicted[heard] = saved.classifier.task.columns(saved.classifier.estimates(examples, heard))["predicted"]
        distances = feature_distances(saved.classifier, examples, heard)
        flags = map(saved.familiarity.flags, (sound.quality for sound in sounds.values()), distances)
        uar = recall_score(labels, predicted, labels=sorted(set(labels)), average="macro")
        results.append([uar, sum(map(bool, flags)) / len(items), 1 - len(heard) / len(items)])
    return (100 * np.mean(results, 0)).tolist()


if __name__ == "__main__":
    Bench(__doc__, (default, best_speech, detector))
