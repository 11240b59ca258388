"""Every link to or within the docs leads to a file, and to a heading that it has."""

import re
import subprocess
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def list_files(*patterns: str) -> list[Path]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    names = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def read_prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


@cache
def list_anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", read_prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links() -> Iterator[tuple[Path, Path, str]]:
    """Yield the file that each link is in, the path that it names, and its anchor."""
    for page in list_files("*.md"):
        for path, anchor in re.findall(r"\]\(([^)#:\s]*)(?:#([^)\s]+))?\)", read_prose(page)):
            yield page, (page.parent / path).resolve() if path else page, anchor
    for file in list_files("operator", "charts", "examples", "hack", "*.py", ":!*.md"):
        text = file.read_text(encoding="utf-8", errors="replace")
        for path, anchor in re.findall(r"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?", text):
            yield file, ROOT / path, anchor


def test_every_link_resolves():
    broken = [
        f"{file.relative_to(ROOT)}: {target}#{anchor}"
        for file, target, anchor in list_links()
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert broken == []


def test_the_index_names_every_page():
    index = ROOT / "docs/README.md"
    named = {target for file, target, _ in list_links() if file == index}
    assert set(list_files("docs/*.md")) - named == {index}
