from dataclasses import replace

import numpy as np
from helpers import experiment, manifest
from msgspec import structs

from emotune.cache import Cache
from emotune.dataset.loading import load_dataset
from emotune.dataset.splits import Fold
from emotune.evaluation.cross_validation import OutOfFold
from emotune.evaluation.protocol import evaluate
from emotune.evaluation.results import Results
from emotune.evaluation.robustness import robustness_scores
from emotune.evaluation.saving import saved_model
from emotune.inference.predictor import Predictor
from emotune.report.importance import family_importance
from emotune.training.setup import Fit, Runtime
from emotune.workspace import Workspace

QUICK = "scenario=emotion", "model=linear", "augment=[]"


def test_a_fold_is_scored_at_the_c_that_the_other_folds_chose():
    def fit(chosen):
        return Fit(choice={"c": chosen}, curve=[{"c": 1}, {"c": 2}], path=[np.full((1, 2), c) for c in (1, 2)])

    folds = [Fold(np.arange(0), np.array([item])) for item in range(2)]
    assert OutOfFold(folds, [[fit(1), fit(2)]]).logits[0, :, 0].tolist() == [2, 1]


def test_branches_keep_their_own_audio_settings_through_saving_and_prediction(tmp_path, cache, demo):
    made = experiment(*manifest(tmp_path / "m.csv", demo[::4]), *QUICK, "split=holdout")
    (first,) = made.branches
    audio = structs.replace(first.inputs.audio, window_seconds=0.7, trim_db=20.0)
    made = replace(made, branches=(replace(first, inputs=replace(first.inputs, audio=audio)), first))
    dataset = load_dataset(made.data, Workspace(Cache(cache), 1))
    (tested,) = evaluate(dataset, made, dataset.folds, Runtime(workers=1))
    saved_model(Results(dataset, made, [tested], tested.classifier)).save(tmp_path / "model")
    model = Predictor.load(tmp_path)
    assert [branch.audio.window_seconds for branch in model.saved.classifier.branches] == [0.7, 5]
    rows = model.predict([dataset.items[index].path for index in tested.fold.held_out[:8]], workers=1)
    np.testing.assert_allclose(rows.filter(like="p_").iloc[:, :5], tested.estimates[:8], atol=1e-4)


def test_importances_and_robustness_follow_each_fold_s_own_features(tmp_path, cache, demo):
    data = manifest(tmp_path / "m.csv", demo[::4])
    vector, frames = (
        experiment(*data, *QUICK, f"features={name}", "split=cv", "split.folds=2") for name in ("acoustic204", "mfcc38")
    )
    dataset = load_dataset(vector.data, Workspace(Cache(cache), 1))
    pairs = zip((vector, frames), dataset.folds, strict=True)
    folds = [evaluate(dataset, made, [fold], Runtime(workers=1))[0] for made, fold in pairs]
    results = Results(dataset, vector, folds, folds[0].classifier)
    assert {"f0", "delta_delta"} <= family_importance(results).keys()
    assert robustness_scores(results, 10)["clean"] > 0.2
