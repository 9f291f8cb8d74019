"""Branches that read the same features, as a sweep's networks do, have them computed once."""

from emotune.inference.classifier import Classifier


def leaders(classifier: Classifier) -> list[int]:
    """For each branch, the first one that has the same input."""
    inputs = [(branch.features, branch.audio, branch.per_speaker) for branch in classifier.branches]
    return [inputs.index(own) for own in inputs]
