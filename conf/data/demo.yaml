_target_: emotune.corpora.demo.Demo
name: demo
path: null
labels: null
speakers: null
