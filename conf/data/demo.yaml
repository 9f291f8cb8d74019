_target_: emotune.corpora.demo.Demo
name: demo
path: null
