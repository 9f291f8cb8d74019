"""What a run says of its raters."""

from typing import Any

from emotune.tasks.scores import shown

Raters = dict[str, Any]
"""As in `metrics.json`."""

TIE_RULE = "A tie goes to the data's own label if that is among the tied, and else by a lot fixed by the item's name."


def sentences(raters: Raters) -> list[str]:
    metric, judged = _judged(raters)
    lines = [f"Raters' agreement (Krippendorff's alpha): {_listed(judged, 'alpha', 'alpha')}."]
    if compared := {name: own for name, own in judged.items() if f"rater_{metric}" in own}:
        rater, model = (_listed(compared, f"{who}_{metric}", metric) for who in ("rater", "model"))
        lines.append(f"{metric.upper()} against the other raters: a single rater {rater}; the model {model}.")
    if raters.get("ties"):
        lines.append(f"The votes on {raters['ties']:,} items are tied. {TIE_RULE}")
    return lines


def method(raters: Raters) -> str:
    opening = f"Items had {raters['votes_per_item']:.2g} votes on average, from {raters['count']:,} raters"
    alphas = _listed(_judged(raters)[1], "alpha", "alpha")
    if "targets" in raters:
        return f"{opening} (Krippendorff's interval alpha: {alphas}), and their mean was the target."
    trained = "each class's share of the votes" if raters["trained_on"] == "shares" else "the majority"
    return (
        f"{opening} (Krippendorff's alpha: {alphas}). Models were trained on {trained} and scored against the "
        f"majority.{f' {TIE_RULE}' * bool(raters['ties'])}"
    )


def table(raters: Raters) -> list[list[str]]:
    metric, judged = _judged(raters)
    keys = {"alpha": "alpha", f"rater_{metric}": metric, f"model_{metric}": metric}
    rows = (
        [name or "label", *(shown(kind, own[key]) if key in own else "" for key, kind in keys.items())]
        for name, own in judged.items()
    )
    return [["", "Krippendorff's alpha", f"a single rater's {metric.upper()}", f"the model's {metric.upper()}"], *rows]


def _judged(raters: Raters) -> tuple[str, dict[str, Raters]]:
    return ("ccc", raters["targets"]) if "targets" in raters else ("uar", {"": raters})


def _listed(judged: dict[str, Raters], key: str, metric: str) -> str:
    return ", ".join(f"{name} {shown(metric, own[key])}".lstrip() for name, own in judged.items())
