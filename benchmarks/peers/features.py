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


def _encoder(name, preprocessor):
    import torch
    import transformers

    torch.set_grad_enabled(False)
    return transformers.AutoModel.from_pretrained(name), getattr(transformers, preprocessor).from_pretrained(name)


def _speech_encoder(name):
    from emotune.audio.reader import read

    model, extractor = _encoder(name, "AutoFeatureExtractor")
    encoder = model.encoder if model.config.is_encoder_decoder else model
    return lambda paths: [
        encoder(**extractor(read(path, 16_000), sampling_rate=16_000, return_tensors="pt"))[0].mean(1) for path in paths
    ]


def whisper():
    return _speech_encoder("openai/whisper-small")


def wav2vec2():
    return _speech_encoder("facebook/wav2vec2-base-960h")


def joined():
    parts = whisper(), acoustic204()
    return lambda paths: [part(paths) for part in parts]


def text_encoder():
    model, tokenizer = _encoder("FacebookAI/roberta-base", "AutoTokenizer")

    def encode(texts):
        texts = sorted(texts, key=len)
        batches = (texts[start : start + 32] for start in range(0, len(texts), 32))
        return [model(**tokenizer(batch, padding=True, return_tensors="pt"))[0].mean(1) for batch in batches]

    return encode
