# Any other torch optimizer is named in the same way, and takes its own arguments: +optimizer.betas=[0.9,0.98]
_target_: torch.optim.AdamW
weight_decay: 0.01
