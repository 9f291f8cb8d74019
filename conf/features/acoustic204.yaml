_target_: emotune.features.acoustic204.Acoustic204
