"""The checks that need no features, which every run makes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from emotune.corpora.item import Item
from emotune.dataset.dataset import Dataset
from emotune.tasks.concordance import explained_share

IMBALANCE, FEW_ITEMS = 5, 10
# Of the labels' entropy, the share that the speaker explains beyond chance.
TIED_TO_SPEAKERS = 0.25
# Of a rating's variance, the share that lies between speakers; of the items, the share that has its commonest value.
RATED_BY_SPEAKER, ONE_RATING = 0.5, 0.8
CLIPPED_SAMPLES, CLIPPED_ITEMS = 0.005, 0.02


class Finding(NamedTuple):
    kind: str
    message: str
    items: Sequence[str] = ()


def reference(item: Item) -> str:
    """How a finding names an item."""
    span = f" at {item.start:g} s" if item.start is not None else ""
    return f"{item.path}{span}" if item.path else item.text or item.name


def duplicates(items: Sequence[Item], twins: np.ndarray) -> Iterator[Finding]:
    """One finding for each way in which copies differ from one another."""
    groups, sizes = defaultdict(list), np.bincount(twins)
    for index in np.flatnonzero(sizes[twins] > 1).tolist():
        groups[twins[index]].append(items[index])
    by_kind = defaultdict(list)
    for copies in groups.values():
        speakers, labels = {item.speaker_key for item in copies}, {(item.label, item.ratings) for item in copies}
        by_kind[len(speakers) > 1, len(labels) > 1].append(copies)
    for (across_speakers, across_labels), found in sorted(by_kind.items(), reverse=True):
        differing = " and ".join(["speakers"] * across_speakers + ["labels"] * across_labels)
        example = " and ".join(
            f"{item.path.name if item.path else repr((item.text or '')[:40])} "
            f"({', '.join(filter(None, [item.speaker, item.label]))})"
            for item in found[0][:2]
        )
        message = (
            f"{sum(map(len, found)):,} items are copies or near copies of one another, in {len(found):,} group(s)"
            f"{f' under different {differing}' if differing else ''}, such as {example}."
        )
        yield Finding("duplicate", message, [reference(item) for copies in found for item in copies])


def speaker_label(dataset: Dataset) -> Iterator[Finding]:
    from sklearn.metrics import mutual_info_score

    speakers = dataset.splitter.speakers
    if not (known := [index for index in dataset.labelled.tolist() if speakers[index]]):
        return
    labels, (_, first, numbers) = dataset.labels[known], np.unique([speakers[i] for i in known], True, True)
    random = np.random.default_rng(0)
    chance = np.mean([mutual_info_score(random.permutation(labels), numbers) for _ in range(5)])
    explained = (mutual_info_score(labels, numbers) - chance) / max(mutual_info_score(labels, labels) - chance, 1e-9)
    kinds = np.bincount(np.unique(np.column_stack([numbers, labels]), axis=0)[:, 0])
    if explained > TIED_TO_SPEAKERS:
        message = (
            f"Labels are tied to speakers: who speaks explains {explained:.0%} of the label, and "
            f"{np.sum(kinds == 1)} of {len(kinds)} speakers have a single one. A model may learn voices instead."
        )
        yield Finding("speaker_label", message, [str(dataset.items[known[i]].speaker) for i in first[kinds == 1]])


def imbalance(dataset: Dataset) -> Iterator[Finding]:
    counts = Counter(dataset.task.names[label] for label in dataset.labels[dataset.labelled])
    (commonest, most), *_, (rarest, least) = counts.most_common()
    if rare := [name for name, count in counts.items() if count < max(FEW_ITEMS, most / IMBALANCE)]:
        message = f"{rarest} has only {least:,} items" + f", against {most:,} of {commonest}" * (most > 2 * least)
        yield Finding("imbalance", f"{message}. A rare class's recall is uncertain, and accuracy hides it.", rare)


def speaker_rating(dataset: Dataset) -> Iterator[Finding]:
    speakers = np.array([speaker or "" for speaker in dataset.splitter.speakers])
    shares = explained_share(dataset.labels[speakers != ""], speakers[speakers != ""])
    for name, share in zip(dataset.task.names, shares, strict=True):
        if share > RATED_BY_SPEAKER:
            message = f"Ratings are tied to speakers: who speaks explains {share:.0%} of the variance of {name}."
            yield Finding("speaker_label", f"{message} A model may learn voices instead.", [name])


def lopsided_ratings(dataset: Dataset) -> Iterator[Finding]:
    for name, ratings in zip(dataset.task.names, dataset.labels.T, strict=True):
        values, counts = np.unique(ratings[~np.isnan(ratings)], return_counts=True)
        if (share := counts.max() / counts.sum()) > ONE_RATING:
            message = f"{share:.0%} of the ratings of {name} are {values[counts.argmax()]:g}."
            yield Finding("imbalance", f"{message} Its scores rest on the few others.", [name])


def recording_faults(dataset: Dataset) -> Iterator[Finding]:
    recorded = [(item, clip) for item, clip in zip(dataset.items, dataset.clips, strict=True) if clip]
    clipped = [reference(item) for item, clip in recorded if clip.clipped_share > CLIPPED_SAMPLES]
    if len(clipped) > CLIPPED_ITEMS * len(recorded):
        message = f"{len(clipped):,} of {len(recorded):,} recordings are clipped, which distorts their voice quality."
        yield Finding("clipping", message, clipped)
    if len(rates := Counter(int(clip.source_rate) for _, clip in recorded).most_common()) > 1:
        listed = ", ".join(f"{rate / 1000:g} kHz ({count:,})" for rate, count in rates[:6])
        unusual = [reference(item) for item, clip in recorded if clip.source_rate != rates[0][0]]
        yield Finding("mixed_rates", f"The recordings have mixed sampling rates, so mixed sources: {listed}.", unusual)


def cheap_findings(dataset: Dataset) -> list[Finding]:
    """All but the copies, which `emotune check` also seeks among the bad items."""
    of_labels = (speaker_label, imbalance) if dataset.task.chooses else (speaker_rating, lopsided_ratings)
    return [finding for check in (*of_labels, recording_faults) for finding in check(dataset)]
