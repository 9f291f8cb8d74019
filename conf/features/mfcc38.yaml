_target_: emotune.features.mfcc38.Mfcc38
