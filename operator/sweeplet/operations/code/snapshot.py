"""What the snapshot of a local search leaves out to stay small, and how it does without git.

Its trials see the real folder for whatever it lacks, so nothing here is worth a refusal.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from pathspec import GitIgnoreSpec

MAX_FILES = 5000
MAX_BYTES = 64 * 2**20
MAX_FILE_BYTES = 16 * 2**20


def name_group(name: str) -> str:
    """Return what a file is left out with: its top-level folder, or loose files of its type."""
    folder, slash, _ = name.partition("/")
    return folder + slash if slash else f"*{os.path.splitext(name)[1]}"  # noqa: PTH122 - quicker


def find_excess(amounts: Mapping[str, int], limit: int) -> set[str]:
    """Return the groups to leave out, largest first, for the files' amounts to fit the limit."""
    groups = Counter[str]()
    for name, amount in amounts.items():
        groups[name_group(name)] += amount
    excess, total = set(), groups.total()
    for group in sorted(groups, key=lambda each: (-groups[each], each)):
        if total > limit:
            excess.add(group)
            total -= groups[group]
    return excess


def list_without_git(
    root: Path, is_skipped: Callable[[str], bool], folder: str = "", *rules: Callable[[str], str]
) -> Iterator[str]:
    """List the files that no `.gitignore` in the root or below it ignores, in no skipped folder."""
    try:
        with os.scandir(root / folder) as found:
            names = [
                folder + each.name + "/" * each.is_dir(follow_symlinks=False) for each in found
            ]
        if f"{folder}.gitignore" in names:
            text = os.fsdecode((root / folder / ".gitignore").read_bytes())
            decide = compile_patterns(text.splitlines())
            rules = (lambda name: decide(name.removeprefix(folder)), *rules)
    except OSError:
        return
    for name in names:
        if next(filter(None, (rule(name) for rule in rules)), "!")[0] != "!":
            continue
        if not name.endswith("/"):
            yield name
        elif not is_skipped(name):
            yield from list_without_git(root, is_skipped, name, *rules)


def compile_patterns(patterns: Iterable[str]) -> Callable[[str], str]:
    """Return a function that gives the pattern that decides for a name, or an empty one."""
    lines = list(filter(_is_pattern, patterns))
    spec = GitIgnoreSpec.from_lines(lines)
    return lambda name: "" if (index := spec.check_file(name).index) is None else lines[index]


def _is_pattern(line: str) -> bool:
    try:
        return any(each.include is not None for each in GitIgnoreSpec.from_lines([line]).patterns)
    except ValueError:  # Git passes over such a line too.
        return False
