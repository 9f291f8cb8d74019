max_epochs: 30
patience: null
accelerator: cpu
balance: 1.0
members: 5
checkpoint_seconds: 30.0
