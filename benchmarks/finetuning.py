"""Fine-tuning beside the same encoder frozen, on real corpora, with the cost of a cold run."""

from common import Bench, mean, row

FOR_F1 = "features=text_encoder", "trainer.balance=0.25"
LARGE = "features.weights.name=FacebookAI/roberta-large", "features.layers=[17,20]"


def compare(bench, corpus, key, name, *shared, tuned=()):
    common = *bench.corpus(corpus), "split=holdout", "robustness_clips=0", *shared
    runs = [
        bench.run(f"{corpus}_{name}_tuned_{seed}", *common, "model=finetune", *tuned, f"seed={seed}", cold=seed == 0)
        for seed in bench.seeds
    ]
    frozen = bench.over_seeds(f"{corpus}_{name}_frozen", *common, "model=linear")
    cost = round(runs[0]["wall"]), round(runs[0]["megabytes"])
    row(corpus, name, key, mean(frozen, f"test.{key}"), mean(runs, f"test.{key}"), *cost)


def ravdess(bench):
    compare(bench, "ravdess", "uar", "small", "scenario=emotion", "features=whisper", "features.halve_after=3")


def meld(bench):
    compare(bench, "meld", "f1_weighted", "base", "scenario=emotion", *FOR_F1)


def dreaddit(bench):
    compare(bench, "dreaddit", "f1", "large", "scenario=stress", *FOR_F1, *LARGE, tuned=["optimizer.lr=0.00005"])


if __name__ == "__main__":
    Bench(__doc__, (ravdess, meld, dreaddit), "| corpus | encoder | score | frozen | fine-tuned | seconds | MB |")
