_target_: hydra_plugins.emotune_sweeper.EmotuneSweeper
params: {}
