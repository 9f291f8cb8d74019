_target_: emotune.models.linear.Linear
c: null  # chosen on validation data
