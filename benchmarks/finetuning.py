"""Fine-tuning beside the same encoder frozen, on real corpora, with the cost of a cold run."""

from common import Bench, mean, row


def compare(bench, corpus, key, shared, tuned):
    common = *bench.corpus(corpus), "split=holdout", "robustness_clips=0", *shared
    runs = [
        bench.run(f"{corpus}_tuned_{seed}", *common, "model=finetune", *tuned, f"seed={seed}", cold=seed == 0)
        for seed in bench.seeds
    ]
    frozen = bench.over_seeds(f"{corpus}_frozen", *common, "model=linear")
    cost = round(runs[0]["wall"]), round(runs[0]["megabytes"])
    row(corpus, key, mean(frozen, f"test.{key}"), mean(runs, f"test.{key}"), *cost)


def meld(bench):
    encoder = "features=text_encoder", "features.weights.name=FacebookAI/roberta-large", "features.layers=[17,20]"
    compare(
        bench, "meld", "f1_weighted", ["scenario=emotion", *encoder, "trainer.balance=0.25"], ["data.batch_size=64"]
    )


def dreaddit(bench):
    shared = "scenario=stress", "features=text_encoder", "features.layers=[8,10]"
    compare(bench, "dreaddit", "f1", shared, ["model.frame_dropout=0.5", "optimizer.lr=0.0001"])


def ravdess(bench):
    shared = "scenario=emotion", "features=whisper", "features.halve_after=3"
    compare(bench, "ravdess", "uar", shared, ["optimizer.lr=0.0003", "trainer.max_epochs=8"])


if __name__ == "__main__":
    Bench(__doc__, (meld, dreaddit, ravdess), "| corpus | score | frozen | fine-tuned | seconds | MB |")
