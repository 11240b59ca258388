"""The cases leave out no pair."""

from itertools import combinations, product

from tests.differential.cases import FACTORS, INCOMPATIBLE, MEETINGS, build_cases, choose_part

VALUES = [value for values in FACTORS.values() for value in values]


def test_every_two_values_meet_unless_they_are_incompatible():
    cases = build_cases()
    assert len(set(VALUES)) == len(VALUES)
    assert len(cases) < 70
    possible = {frozenset(p) for two in combinations(FACTORS.values(), 2) for p in product(*two)}
    refused = {frozenset(each) for row in INCOMPATIBLE for each in product(*row)}
    met = {frozenset(pair) for case in cases for pair in combinations(case, 2)}
    assert met == possible - refused
    assert not any(each <= set(case) for each in refused for case in cases)
    assert all(any(each <= set(case) for case in cases) for each in MEETINGS)


def test_the_part_has_every_value():
    assert set().union(*choose_part(build_cases())) == set(VALUES)
