"""Transformers with dense layers on 8-bit integers, and a scale for each row of the inputs and of the weights."""

from emotune.int8.rounding import Quantised, quantised, quantised_weight, restored

__all__ = ["Quantised", "quantised", "quantised_weight", "restored"]
