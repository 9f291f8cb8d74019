"""What a researcher's own script does, with scikit-learn, openSMILE and transformers."""

import pickle
import time
from pathlib import Path


def grid_search(*overrides):
    """Seconds for the same folds and values of C, on one core or all, whichever is quicker."""
    import numpy as np
    from common import prepared
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression, RidgeClassifier
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    from emotune.models.svm import SVM

    experiment, dataset = prepared(*overrides)
    (branch,) = experiment.branches
    examples, options = dataset.examples(branch.inputs), {"class_weight": "balanced"}
    cs = np.array(branch.model.candidates(examples.layout))
    if examples.layout.kind == "tokens":
        inputs, front = np.array([item.text for item in dataset.items]), TfidfVectorizer(ngram_range=(1, 2), min_df=2)
        head, grid = LogisticRegression(max_iter=300, **options), {"head__C": cs}
    else:
        inputs = examples.by_item(np.arange(len(examples.item)), examples.values, np.arange(len(dataset.items)))
        front = StandardScaler()
        if isinstance(branch.model, SVM):
            head, grid = SVC(**options), {"head__C": cs}
        else:
            head, grid = RidgeClassifier(**options), {"head__alpha": inputs.shape[1] / cs}

    def seconds(jobs):
        started = time.perf_counter()
        for fold in dataset.folds:
            inner = [np.searchsorted(fold.train, own[0]) for own in dataset.splitter.validation_folds(fold, 5)]
            splits = [(own, np.setdiff1d(np.arange(len(fold.train)), own)) for own in inner]
            pipeline = Pipeline([("front", front), ("head", head)])
            search = GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=splits, n_jobs=jobs)
            search.fit(inputs[fold.train], dataset.labels[fold.train]).predict(inputs[fold.held_out])
        return time.perf_counter() - started

    return min(seconds(1), seconds(-1))


def train_smile_svm(folder, output):
    """Nkululeko's default pipeline, on EmoDB."""
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    paths = sorted(Path(folder).rglob("*.wav"))[::8]
    model = make_pipeline(StandardScaler(), SVC()).fit(_egemaps(paths), [path.name[5] for path in paths])
    Path(output).write_bytes(pickle.dumps(model))


def predict_smile_svm(model, source, repeats=1):
    """Seconds for the last of the calls."""
    paths = sorted(Path(source).iterdir()) if Path(source).is_dir() else [source]
    classifier = pickle.loads(Path(model).read_bytes())
    for _ in range(int(repeats)):
        started = time.perf_counter()
        classifier.predict(_egemaps(paths))
    return time.perf_counter() - started


def _egemaps(paths):
    from peers.features import acoustic204

    return [table.to_numpy()[0] for table in acoustic204()(paths)]


def pipeline_transcripts(folder):
    from transformers import pipeline

    from emotune.audio.reader import read
    from emotune.pretrained import Pretrained

    recognise = pipeline("automatic-speech-recognition", str(Pretrained("openai/whisper-base").folder()))
    options = {"language": "en", "num_beams": 1}
    return [
        recognise(read(path, 16000), generate_kwargs=options)["text"] for path in sorted(Path(folder).glob("*.wav"))
    ]
