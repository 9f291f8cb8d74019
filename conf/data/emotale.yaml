_target_: emotune.corpora.emotale.EmoTale
name: emotale
path: null
labels: null
speakers: null
perceived: false  # true: the labels are the three raters' votes, and not the enacted emotion
