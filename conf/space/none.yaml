# @package hydra.sweeper.params
# Only the ranges on the command line are searched.
{}
