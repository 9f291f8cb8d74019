# @package _global_
lightning_module: null
