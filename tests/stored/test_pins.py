"""A stored hash or seed that came out differently would regroup, rerun or lose a user's trials."""

import json
from pathlib import Path

import pytest

from tests.stored import pins

RELEASES = sorted((Path(__file__).parent / "pinned").glob("*.json"))
PINNED = [
    pytest.param(name, value, id=f"{path.stem}-{name}")
    for path in RELEASES
    for name, value in json.loads(path.read_text()).items()
]


def test_everything_is_pinned():
    assert {case.values[0] for case in PINNED} == {pin.__name__ for pin in pins.PINS}


@pytest.mark.parametrize(("name", "value"), PINNED)
def test_it_is_derived_as_in_the_release(name, value):
    assert pins.narrow(pins.derive(getattr(pins, name)), value) == value
