"""The logs of real programs."""

from pathlib import Path

SAMPLES = Path(__file__).parent / "samples"


def sample(file):
    return (SAMPLES / file).read_bytes().decode()
