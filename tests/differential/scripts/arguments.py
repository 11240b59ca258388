"""The command line of the scripts that do not use `sweeplet.trial`."""

import argparse
from pathlib import Path


def parse():
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--epochs", type=int, required=True)
    parser.add_argument("--out", type=Path, default=Path("out"))
    parser.add_argument("--verbose", action="store_true")
    return parser.parse_args()
