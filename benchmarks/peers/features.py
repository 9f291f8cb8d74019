"""Each feature set as people compute it without emotune. A function returns the work for a list of paths or texts."""


def _smile(level):
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, level)
    return lambda paths: [smile.process_file(str(path)) for path in paths]


def acoustic204():
    return _smile("func")


def frames():
    return _smile("lld")


def mfcc38():
    import librosa

    def one(path):
        samples, rate = librosa.load(path, sr=16_000)
        static = librosa.feature.mfcc(
            y=samples, sr=rate, n_mfcc=13, n_fft=512, win_length=128, hop_length=64, n_mels=26
        )
        return [static, *(librosa.feature.delta(static, order=order) for order in (1, 2))]

    return lambda paths: [one(path) for path in paths]


def bigram():
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(ngram_range=(1, 2)).fit_transform
