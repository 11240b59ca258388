"""The programs that are passed whole on a command line, since their pods may lack the runner."""

from importlib.resources import files


def _read(*names: str) -> str:
    return "\n".join((files(__package__) / name).read_text(encoding="utf-8") for name in names)


CHECK_SCRIPT = _read("copy_folder.sh", "check.sh")
INHERIT_SCRIPT = _read("copy_folder.sh", "inherit.sh")
NOTICE_SCRIPT = _read("post_notice.py")
