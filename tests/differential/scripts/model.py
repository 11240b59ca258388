"""A model whose loss is known for every point, seed and epoch.

The loss grows, so a trial that is taken for finished too early would win.
"""


def train_epoch(loss, x, seed):
    return loss + x + seed % 61 / 1024
