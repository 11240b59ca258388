"""Which files are sent, and how they are unpacked."""

import io
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from sweeplet.client import SweepletError
from sweeplet.operations.code.bundle import pack
from sweeplet.protocol.code_bundle import CannotUnpack, unpack
from tests.sim.world import manifest, template

KEY = "-----BEGIN PRIVATE KEY-----\\n" + "A" * 64


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def git(folder, *arguments):
    subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize("repository", [None, "here", "above", "ignoring all"])
def test_ignored_files_secrets_and_environments_stay_behind(tmp_path, repository):
    root = tmp_path / "project"
    sent = {
        ".gitignore": "*.log\n/out\n",
        ".sweepletignore": "/data/\n!.env.example\n!src/**\n",
        ".env.example": "",
        ":odd *\nname é": "",
        "src/.gitignore": "!kept.log\n",
        "src/kept.log": "",
        "src/data/out": "",
    }
    secrets = {".aws/credentials": "", ".env": "", "account.json": KEY, "src/.env.local": ""}
    secrets |= {"admin.conf": "    client-key-data: LS0tLS1CRUdJTi", ".vault-token": ""}
    secrets |= {"me.asc": "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + "A" * 64}
    others = ["a.log", "out/a", "data/a", "py/pyvenv.cfg", "py/lib/a.py", "__pycache__/a.pyc"]
    others += [".sweeplet/a", "src/.sweeplet/a"]
    write(root, sent | secrets | dict.fromkeys(others, ""))
    if repository:
        git(root if repository == "here" else tmp_path, "init")
    if repository == "ignoring all":
        write(tmp_path, {".gitignore": "*"})
    bundle = pack(root)
    assert (set(bundle.files), set(bundle.secrets)) == (sent.keys(), secrets.keys())


def test_code_records_its_commit_and_whether_it_had_changes(tmp_path, client, server):
    def send():
        server.objects["configmaps"].clear()  # Or it would wait for an operator to release them.
        client.apply(manifest(template=template(command=["python"])), code=tmp_path / "src")
        return len(server.spec["code"].get("commit", "")), server.spec["code"].get("dirty")

    write(tmp_path, {"src/a.py": "", "notes": ""})
    git(tmp_path, "init")
    assert send() == (0, None)
    git(tmp_path, "add", "src", "notes")
    git(tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "-m", "a")
    write(tmp_path, {"notes": "unsent"})
    assert send() == (40, None)
    write(tmp_path, {"src/b.py": ""})
    assert send() == (40, True)
    (tmp_path / "src/b.py").unlink()
    assert send() == (40, None)
    write(tmp_path, {"src/a.py": "edited"})
    assert send() == (40, True)


def test_credential_files_are_held_back_and_their_lookalikes_are_not(tmp_path):
    secrets = ["token.json", "credentials", ".databrickscfg", "conf/rclone.conf", "pip.conf"]
    secrets += ["prod.tfvars", ".bash_history", ".zsh_history", "secrets/db", "hf_token.txt"]
    sent = ["tokenizer.json", "tokens.txt", "per_token/a", "credentials.py", "loss_history.csv"]
    write(tmp_path, dict.fromkeys(secrets + sent, ""))
    bundle = pack(tmp_path)
    assert (set(bundle.files), set(bundle.secrets)) == (set(sent), set(secrets))


# Put together here, so that no scanner takes this file for a leak.
NOISE = "q7Rw2LmZ9xKd4TbV8nYc3HsF6gJp5AeU1oXi0Nvz"
TOKENS = [
    f'login("hf_{NOISE[:34]}")',
    f"aws_access_key_id = AKIA{NOISE[:16].upper()}",
    f"git+https://ghp_{NOISE[:36]}@example.org/a.git",
    f'os.environ["WANDB_API_KEY"] = "{NOISE}"',
    f'wandb.login(key="{NOISE}")',
    f"wandb login {NOISE}",
    f'"os.environ[\\"MY_TOKEN\\"] = \\"{NOISE}\\"\\n",',
    f'OpenAI("sk-proj-{NOISE}")',
    f"--extra-index-url https://me:{NOISE[:9]}@example.org/simple",
    f"https://example.org/a?sv=1&sig={NOISE}",
    f"connect(password='{NOISE[:10]}')",
    f"git+https://{NOISE}@example.org/a.git",
    f'"output": "Your token is\\nhf_{NOISE[:34]}"',
    f"  password: {NOISE[:10]}",
    f"export DB_PASSWORD={NOISE[:10]}",
]


def test_a_token_is_refused_with_its_file_and_line(tmp_path):
    write(tmp_path, {f"{n}.py": f"import os\n{line}\n" for n, line in enumerate(TOKENS)})
    ignore = tmp_path / ".sweepletignore"
    ignore.write_text("!0.py\n")  # To ask for a file is not to vouch for what it holds.
    with pytest.raises(SweepletError, match=r"0\.py, line 2, seems to hold a Hugging") as error:
        pack(tmp_path)
    assert f"so do {len(TOKENS) - 8} more" in str(error.value)
    assert NOISE[:9] not in str(error.value)
    assert str(error.value).endswith(": # no secret in: 0.py")
    ignore.write_text("".join(f"# no secret in: {n}.py\n" for n in range(len(TOKENS))))
    assert len(pack(tmp_path).files) == len(TOKENS) + 1


@pytest.mark.parametrize("offset", [2**16 - 20, 2**16 + 2**12 - 20, 2**18 - 20])
def test_a_secret_is_found_anywhere_in_a_long_file(tmp_path, offset):
    before, after = "1\n" * (offset // 2), "\n1" * 2**16
    write(tmp_path, {"a.json": before + KEY + after, "b.csv": before + TOKENS[0] + after})
    with pytest.raises(SweepletError, match=rf"^b\.csv, line {offset // 2 + 1}, seems"):
        pack(tmp_path)
    write(tmp_path, {"b.csv": f"{before}hf_{NOISE}xxxx{after}"})
    assert (pack(tmp_path).files, pack(tmp_path).secrets) == (("b.csv",), ("a.json",))


@pytest.mark.parametrize("has_git", [True, False])
def test_a_snapshot_leaves_out_what_would_be_refused(tmp_path, monkeypatch, has_git):
    for name, limit in {"MAX_FILES": 14, "MAX_BYTES": 500, "MAX_FILE_BYTES": 300}.items():
        monkeypatch.setattr(f"sweeplet.operations.code.snapshot.{name}", limit)
    if not has_git:
        monkeypatch.setenv("PATH", str(tmp_path))
    assert pack(tmp_path, snapshot=True).files == ()
    kept = {".gitignore": "*.bak\nout/", ".sweepletignore": "src/cache/", "src/a.py": "1" * 200}
    kept |= {"src/.gitignore": "!kept.bak", "src/kept.bak": ""}
    omitted = {"big": "1" * 301, "login.py": TOKENS[0], "locked": ""}
    omitted |= dict.fromkeys(["models/a", "models/b"], "1" * 200)
    for place in ("data/{}", "{}.jpg", "src/cache/{}", "out/{}", "src/.sweeplet/{}", "{}.bak"):
        omitted |= {place.format(number): "" for number in range(9)}
    write(tmp_path, kept | omitted | {".env": "", "py/pyvenv.cfg": "", "src/run.log": ""})

    def open_unless_locked(path, *arguments, open=Path.open):  # Root could read it.
        if path.name == "locked":
            raise PermissionError(13, "Permission denied", str(path))
        return open(path, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, mode="r", **_: open_unless_locked(path, mode))
        bundle = pack(tmp_path, snapshot=True)
    assert (set(bundle.files), bundle.secrets) == (kept.keys(), (".env",))
    assert bundle.omitted == ("*.jpg", "big", "data/", "locked", "login.py", "models/")


def test_what_only_speaks_of_tokens_is_sent(tmp_path):
    lines = [
        *("hf_hub_download(token=os.environ['HF_TOKEN'])", "hf_" + "x" * 34),
        *("AKIAIOSFODNN7EXAMPLE", 'pad_token = "<|reserved_special_token_250|>"'),
        *("https://user:${TOKEN}@host/a", "postgres://user:password@db/a", "http://host:8080/@me"),
        *('key = "datasets/imagenet2012/train/shard00001.tar"', f'revision = "{NOISE}"'),
        *("password = getpass()", "key=lambda row: row[1]", "sk-learn-is-what-we-use-for-all-this"),
        *("    password=password_v2,", "password: Optional2[str]", "ssh://git@host/a.git"),
        *("password=sha256_of_it", "password: ${PASSWORD_1}"),
    ]
    write(tmp_path, {"train.py": "\n".join(lines)})
    assert pack(tmp_path).files == ("train.py",)


@pytest.mark.parametrize("is_repository", [True, False])
def test_what_git_ignores_is_named_and_can_be_asked_for(tmp_path, is_repository):
    files = ["train.py", "vocab.pkl", "lib/a.py", "lib/b.pkl", "data/a.csv", "data/b.csv", ".env"]
    write(tmp_path, dict.fromkeys([*files, "__pycache__/a.pyc", "py/pyvenv.cfg", "py/a.pkl"], ""))
    write(tmp_path, {".gitignore": "*.pkl\ndata/\n.env\n__pycache__/\npy/\n.*ignore"})
    if is_repository:
        git(tmp_path, "init")
    assert pack(tmp_path).ignored == (".gitignore", "data/", "lib/b.pkl", "vocab.pkl")
    for lines, more in {
        "!vocab.pkl": {"vocab.pkl"},
        "!*.pkl\r\n!data/\r\n": {"vocab.pkl", "lib/b.pkl", "data/a.csv", "data/b.csv"},
        "data/\n!data/a.csv": {"data/a.csv"},
        "*\n!*/\n!*.py\n!*.csv": set(),
    }.items():
        write(tmp_path, {".sweepletignore": lines})
        assert set(pack(tmp_path).files) == {"train.py", "lib/a.py"} | more, lines


def test_a_repository_is_sent_as_it_is_on_disk(tmp_path):
    tracked = dict.fromkeys(["edited", "deleted", "forced.log", "big", ".env"], "old")
    write(tmp_path, tracked | {".gitignore": "*.log", ".sweepletignore": "big\n.*ignore"})
    git(tmp_path, "init")
    git(tmp_path, "add", "--force", ".")
    write(tmp_path, {"edited": "new", "untracked": "", "nested/a.py": ""})
    git(tmp_path / "nested", "init")
    (tmp_path / "deleted").unlink()
    bundle = pack(tmp_path)
    assert bundle.files == ("edited", "forced.log", "nested/a.py", "untracked")
    unpack(io.BytesIO(bundle.archive), tmp_path / "copy")
    assert (tmp_path / "copy/edited").read_text() == "new"


def test_modes_and_inner_links_arrive_and_only_content_names_the_code(tmp_path):
    root, copy = tmp_path / "project", tmp_path / "copy"
    write(tmp_path, {"project/run.sh": "true", "project/data/a": "", "private/a": ""})
    plain = pack(root).digest
    os.utime(root / "run.sh", (1, 1))
    assert pack(root).digest == plain
    (root / "run.sh").chmod(0o700)
    assert pack(root).digest != plain
    for name, target in {"in": root / "run.sh", "dir": "../private", "file": "dir/a"}.items():
        (root / name).symlink_to(target)
    bundle = pack(root)
    assert bundle.outside_links == ("dir", "file")
    unpack(io.BytesIO(bundle.archive), copy, spare=["data"])
    assert sorted(path.name for path in copy.iterdir()) == ["in", "run.sh"]
    assert (copy / "in").resolve() == copy / "run.sh"
    assert os.access(copy / "run.sh", os.X_OK)


def test_too_much_is_refused_unread_with_the_largest_files(tmp_path, monkeypatch):
    write(tmp_path, {"a.py": "", "data/set.bin": ""})
    os.truncate(tmp_path / "data/set.bin", 50 * 2**30)
    with pytest.raises(SweepletError, match=r"are data/set.bin \(50.0 GiB\), .* .sweepletignore"):
        pack(tmp_path)
    monkeypatch.setattr("sweeplet.operations.code.selection.MAX_FILES", 1)
    with pytest.raises(SweepletError, match=r"2 files, and the limit is 1\. .* data/ \(1\)"):
        pack(tmp_path)


def test_what_cannot_be_packed_is_named(tmp_path, monkeypatch):
    for folder, words in {tmp_path / "none": "not a folder", tmp_path: "no file to send"}.items():
        with pytest.raises(SweepletError, match=words):
            pack(folder)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SweepletError, match="Install git"):
        pack(tmp_path)


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../stray", tarfile.REGTYPE, ""),
        ("{outside}/stray", tarfile.REGTYPE, ""),
        ("exit/stray", tarfile.REGTYPE, ""),
        ("mine", tarfile.REGTYPE, ""),
        ("link", tarfile.SYMTYPE, ".."),
        ("link", tarfile.LNKTYPE, "mine"),
        ("pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_a_handmade_archive_overwrites_nothing_and_stays_in_its_folder(tmp_path, name, kind, link):
    write(tmp_path, {"target/mine": "kept"})
    (tmp_path / "target/exit").symlink_to(tmp_path)
    member, archive = tarfile.TarInfo(name.format(outside=tmp_path)), io.BytesIO()
    member.type, member.linkname = kind, link
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(member)
    with pytest.raises(CannotUnpack):
        unpack(io.BytesIO(archive.getvalue()), tmp_path / "target")
    assert not (tmp_path / "stray").exists()
    assert (tmp_path / "target/mine").read_text() == "kept"
