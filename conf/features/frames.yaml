_target_: emotune.features.frames.Frames
frames_per_step: 5
