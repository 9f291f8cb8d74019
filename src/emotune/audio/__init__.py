"""Decoding, trimming, windowing and augmentation."""
