# Add any argument of the Trainer with a plus: +trainer.gradient_clip_val=1
max_epochs: 30
patience: null
accelerator: cpu
balance: 1.0
also_weight: null  # how much an item of an added corpus counts; null is 1
members: 5
checkpoint_seconds: 30.0
