"""Export, `--archive`, `Client.load` and restore, against a server on loopback."""

import gzip
import io
import json
import os
import random
import shutil
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path

import pytest

from sweeplet.api.names import FILES_CHECKED_ANNOTATION, SAVED_STATUS_ANNOTATION
from sweeplet.client import Client, SweepletError
from sweeplet.workload.config_maps import TEMPLATE_KEY
from tests.client.server import Refusal, failed, ran
from tests.sim.world import template

UID, FOLDER = "0123abcd-uid", "exp-0123abcd"
FILE = "search.tar.gz"
OWNERS = [{"uid": UID, "controller": True}]
MODELS = {f"{FOLDER}/{number}-1/deep/model": f"model {number}" for number in (1, 2, 3)}
LOGS = {f"{FOLDER}/logs/{number}/1-p/{0:015}.log": f"log {number}" for number in (1, 2, 3)}


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture(autouse=True)
def search(server, bucket, tmp_path, monkeypatch):
    """Trial 1 is best, 2 has failed, and 3 runs."""
    monkeypatch.chdir(tmp_path)
    # This server has no operator to wait for.
    monkeypatch.setattr("sweeplet.operations.restore._PATIENCE", 0)
    url = bucket.as_uri()
    status = {
        "best": {"trial": "exp-1", "value": 0.5, "parameters": {"x": 1}},
        "lastTrialNumber": 3,
        "trials": {"succeeded": 1, "failed": 1, "running": 1},
    }
    server.experiment(status=status, checkpoints={"url": url})
    server.update("experiments", "exp", metadata={"uid": UID})
    labels = {"sweeplet.dev/experiment": "exp"}
    metadata = {"ownerReferences": OWNERS, "labels": labels}
    statuses = [
        {"value": 0.5, "attempts": [ran(outcome="Completed")], "counters": {"disruptions": 2}},
        failed(log="ValueError: no"),
        {"phase": "Running", "attempts": [ran()]},
    ]
    for number, status in enumerate(statuses, 1):
        status["logs"] = {"url": url, "path": f"{FOLDER}/logs/{number}"}
        server.trial(number, checkpoint={"url": url, "path": f"{FOLDER}/{number}-1"}, **status)
        server.update("trials", f"exp-{number}", metadata=metadata)
    server.put(
        "configmaps", {"metadata": metadata | {"name": "exp-template-h"}, "data": {"a": "b"}}
    )
    for path, text in (MODELS | LOGS).items():
        (bucket / path).parent.mkdir(parents=True)
        (bucket / path).write_text(text)


def read_tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def read_members():
    with tarfile.open(FILE) as tar:
        return {info.name: tar.extractfile(info).read() for info in tar if info.isfile()}


def list_files():
    return {name.removeprefix("files/") for name in read_members() if name.startswith("files/")}


def write_members(members, *extra):
    with tarfile.open(FILE, "w:gz") as tar:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
        for info in extra:
            tar.addfile(info)


def refusal(result):
    (line,) = result.err.splitlines()
    assert (result.code, result.out) == (1, "")
    return line


@pytest.fixture
def export(sweeplet):
    def export(*flags):
        result = sweeplet("export", "exp", "-o", FILE, *flags)
        assert result.code == 0, result.err
        return result

    return export


@pytest.fixture
def lose_everything(server, bucket):
    def lose_everything():
        shutil.rmtree(bucket, ignore_errors=True)
        server.calls.clear()
        for objects in server.objects.values():
            objects.clear()

    return lose_everything


@pytest.mark.slow
def test_every_reading_command_answers_the_same_with_no_cluster(sweeplet, export, monkeypatch):
    def read(*flags):
        formats = [
            (c, "-o", o)
            for c in ("status", "results", "best", "failures")
            for o in ("text", "json")
        ]
        commands = [*formats, ("results", "-o", "csv"), ("logs", "2"), ("cp", "all", "copy")]
        answers = [sweeplet(*command, *flags) for command in commands]
        # The suggested `reproduce` names the archive.
        answers = [a._replace(out=a.out.replace(f" --archive {FILE}", "")) for a in answers]
        page = sweeplet("report", "-o", "-", *flags).out
        state = page.partition('type="application/json">')[2].partition("</script>")[0]
        view = json.loads(state)["view"]
        for report in view["reports"]:  # So do the page's commands.
            assert ("--archive" in report.pop("flags")) == bool(flags)
            assert bool(report["failures"].pop("restore")) == bool(flags)
        copied = read_tree("copy")
        shutil.rmtree("copy")
        return answers, view, copied

    expected = read()
    assert [answer.code for answer in expected[0]] == [0] * 11
    assert expected[0][-2].out == "log 2\n"
    with Client() as client:
        objects = client.experiment(), client.trials()
    export("--logs", "--files", "all")
    shutil.rmtree("bucket")
    monkeypatch.setenv("KUBECONFIG", "absent")
    assert read("--archive", FILE) == expected
    with Client.load(Path(FILE)) as client:
        assert (client.experiment("exp"), client.trials()) == objects
        with pytest.raises(SweepletError, match="can only be read"):
            client.retry("exp")
    assert f"no Experiment b in {FILE}" in refusal(sweeplet("best", "b", "--archive", FILE))


def test_logs_that_the_original_kept_after_the_export_are_not_shown(server, sweeplet, bucket):
    on_worker = ran(outcome="Completed", worker="Reused")
    server.update("trials", "exp-1", status={"attempts": [on_worker]})
    for folder in ("1-a", "1-z", "2-z"):
        (theirs := bucket / FOLDER / "logs/1" / folder).mkdir()
        (theirs / f"{0:015}.log").write_text("another point")
    assert sweeplet("logs", "1").out == "log 1\n"
    assert "another point" not in sweeplet("logs", "1", "--all-attempts").out


def test_time_stands_still_in_an_archive(server, sweeplet, export):
    clock = {"seconds": 60, "runningSince": "2026-01-01T00:00:00Z"}
    server.update("experiments", "exp", status={"phase": "Running", "clock": clock})
    export()
    header = b'{"format": 1, "exportedAt": "2026-01-01T00:06:00Z"}'
    write_members(read_members() | {"archive.json": header})
    assert " in 7m" in sweeplet("status", "--archive", FILE).out
    assert sweeplet("status", "--watch", "--archive", FILE).code == 2
    assert sweeplet("logs", "3", "--follow", "--archive", FILE).code == 2


@pytest.mark.parametrize(
    ("flags", "paths"),
    [
        ((), [*LOGS, *list(MODELS)[::2]]),
        (("--no-logs", "--files", "none"), []),
        (("--files", "none"), LOGS),
        (("--no-logs", "--files", "best"), list(MODELS)[:1]),
        (("--files", "all", "--logs"), MODELS | LOGS),
    ],
)
def test_it_holds_the_files_that_were_asked_for(export, flags, paths):
    assert not export(*flags).err
    assert list_files() == set(paths)


def test_a_trial_that_is_created_during_the_export_does_not_pass_for_deleted(server, export):
    def create_once(method, plural, query):
        if plural == "trials" and "exp-4" not in server.objects["trials"]:
            server.trial(4)
            server.update("trials", "exp-4", metadata={"ownerReferences": OWNERS})
            server.update("experiments", "exp", status={"lastTrialNumber": 4})

    server.before = create_once
    export()
    client = Client.load(FILE)
    assert client.experiment().status.last_trial_number == len(client.trials()) == 4


def test_files_that_are_ahead_of_their_trial_are_left_out_and_said_to_be(server, export, bucket):
    def promote(method, plural, query):
        if plural == "configmaps":
            server.update("trials", "exp-3", status={"counters": {"attempts": 2}})

    server.before = promote
    shutil.rmtree(bucket / FOLDER / "2-1")
    missing, ahead = export("--files", "all", "--no-logs").err.splitlines()
    assert missing == "warning: trial 2: no files were found"
    assert ahead.startswith("warning: trial 3: files were left out")
    assert list_files() == set(list(MODELS)[:1])


def test_a_failed_export_leaves_the_earlier_file_and_nothing_else(server, sweeplet, tmp_path):
    def refuse(method, plural, query):
        if plural == "configmaps":
            raise Refusal(500, "etcd is away")

    Path(FILE).write_text("earlier")
    before, server.before = read_tree(tmp_path), refuse
    assert "etcd is away" in refusal(sweeplet("export", "-o", FILE))
    assert "cannot write no/such" in refusal(sweeplet("export", "-o", "no/such"))
    assert "bucket is not a file" in refusal(sweeplet("export", "-o", "bucket"))
    assert read_tree(tmp_path) == before


def test_a_file_of_another_kind_is_refused_in_plain_words(sweeplet):
    Path("exp.yaml").write_text("apiVersion: sweeplet.dev/v1alpha1")
    assert "archive: it is not a valid gzip file. " in refusal(sweeplet("restore", "exp.yaml"))


def test_a_cut_or_a_changed_byte_is_refused_wherever_it_is(export):
    export("--logs", "--files", "all")
    whole, rng = Path(FILE).read_bytes(), random.Random(1)
    for at in [*rng.sample(range(len(whole)), 60), *range(len(whole) - 8, len(whole))]:
        changed = whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]
        for content in (whole[:at], changed):
            # Some changes, such as to gzip's own timestamp, leave the content as it was.
            with suppress(EOFError, OSError, zlib.error):
                if gzip.decompress(content) == gzip.decompress(whole):
                    continue
            Path(FILE).write_bytes(content)
            with pytest.raises(SweepletError, match="is damaged"):
                Client.load(FILE)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"archive.json": b'{"format": 2}', "trials.jsonl": b"?"}, "has format 2, and"),
        ({"archive.json": b'{"format": "1"}'}, "archive.json: format"),
        ({"archive.json": None}, "it has no archive.json"),
        ({"trials.jsonl": None}, "it has no trials.jsonl"),
        ({"experiment.json": b""}, "experiment.json is empty"),
        ({"experiment.json": b'{"metadata": {"name": "exp"}}'}, "cannot read exp"),
        ({"trials.jsonl": b"[" * 10_000}, "trials.jsonl:1: Invalid JSON"),
        ({"trials.jsonl": b'{"metadata": {"name": "../a"}}'}, "is not named by"),
        ({"trials.jsonl": b"\n" * 200_000}, "more than 100,000 lines"),
        ({"trials.jsonl": b" " * (5 * 2**20)}, "larger than 4 MiB"),
        ({"files/../../out": b""}, "leads outside"),
        ({"/out": b""}, "leads outside"),
        ({"files/" + "a" * 20_000: b""}, "header is too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_content_gets_one_line(server, sweeplet, export, changes, words):
    export()
    write_members({k: v for k, v in (read_members() | changes).items() if v is not None})
    assert words in refusal(sweeplet("results", "--archive", FILE))
    assert words in refusal(sweeplet("restore", FILE))
    assert not server.writes


def test_what_is_not_an_archive_gets_one_line(sweeplet, export):
    export()
    link = tarfile.TarInfo(f"files/{FOLDER}/1-1/link")
    link.type, link.linkname = tarfile.SYMTYPE, "../../.."
    write_members(read_members(), link)
    Path("text").write_text("trial,value\n")
    Path("zipped").write_bytes(gzip.compress(b"trial,value\n"))
    Path("empty").touch()
    for name, words in {
        FILE: "is not a plain file",
        "text": "is not an archive",
        "zipped": "is not an archive",
        "empty": "is not an archive",
        "bucket": "is not a file",
        "absent": "cannot read absent: No such file",
    }.items():
        assert words in refusal(sweeplet("status", "--archive", name))


@pytest.mark.slow
def test_a_restore_that_is_cut_at_any_write_is_finished_by_another(
    server, sweeplet, export, bucket, lose_everything
):
    export("--logs", "--files", "all")
    saved = {name: body["status"] for name, body in server.objects["trials"].items()}
    for cut in range(7):
        lose_everything()
        posts = iter(range(100))

        def fail_once(method, plural, query, posts=posts, cut=cut):
            if (method, plural) == ("POST", "trials") and "dryRun" not in query:
                assert read_tree(bucket) == MODELS | LOGS
            if method == "POST" and next(posts) == cut:
                raise Refusal(0)

        server.before = fail_once
        assert "no answer" in refusal(sweeplet("restore", FILE))
        assert sweeplet("restore", FILE).out.startswith("Restored exp in namespace ml, with 3")
        assert read_tree(bucket) == MODELS | LOGS
        assert server.objects["configmaps"]["exp-template-h"]["data"] == {"a": "b"}
        assert saved == {
            name: json.loads(body["metadata"]["annotations"][SAVED_STATUS_ANNOTATION])
            for name, body in server.objects["trials"].items()
        }


def test_a_search_that_is_there_is_left_alone(server, sweeplet, export, bucket):
    export("--files", "all")
    del server.objects["trials"]["exp-2"]
    model = bucket / next(iter(MODELS))
    model.write_text("later")
    assert "nothing was changed" in sweeplet("restore", FILE).out
    server.update("experiments", "exp", metadata={"uid": "ffffffff-uid"})
    assert "another search named exp" in refusal(sweeplet("restore", FILE))
    del server.objects["experiments"]["exp"]
    assert "objects of a deleted exp" in refusal(sweeplet("restore", FILE))
    for plural in ("trials", "configmaps"):
        for body in server.objects[plural].values():
            del body["metadata"]["ownerReferences"]
    assert "that have no Experiment" in refusal(sweeplet("restore", FILE))
    assert (server.writes, model.read_text()) == ([], "later")


def read_restored(server):
    """Each Trial's directory, and whether the operator is spared a look at it."""
    notes = [body["metadata"]["annotations"] for body in server.objects["trials"].values()]
    return {
        json.loads(each[SAVED_STATUS_ANNOTATION])["checkpoint"]["path"]: (
            FILES_CHECKED_ANNOTATION in each
        )
        for each in notes
    }


def test_what_the_original_left_is_neither_written_to_nor_used(server, sweeplet, export, bucket):
    parent = {"number": 1, "fidelity": 1, "path": f"{FOLDER}/1-1"}
    server.update("trials", "exp-3", spec={"parent": parent})
    export("--no-logs", "--files", "best")
    for objects in server.objects.values():
        objects.clear()
    (bucket / next(iter(MODELS))).write_text("later")
    (bucket / FOLDER / "1-1/attempt-2").touch()
    theirs = read_tree(bucket)
    assert sweeplet("restore", FILE).code == 0
    ours = f"{FOLDER}/1-1-uid-exp"
    assert read_tree(bucket) == theirs | {f"{ours}/deep/model": "model 1"}
    assert read_restored(server) == {ours: True, f"{FOLDER}/2-1": False, f"{FOLDER}/3-1": False}
    assert server.objects["trials"]["exp-3"]["spec"]["parent"]["path"] == ours


def test_in_an_empty_store_the_directories_keep_their_names(
    server, sweeplet, export, lose_everything
):
    export("--files", "best")
    lose_everything()
    assert sweeplet("restore", FILE).code == 0
    assert read_restored(server) == {f"{FOLDER}/{n}-1": n != 3 for n in (1, 2, 3)}


def read_place(server):
    return server.spec["template"]["spec"]["containers"][0]["image"], server.spec["checkpoints"]


def test_a_move_takes_every_file_along_and_is_finished_only_with_the_same_flags(
    server, sweeplet, export, tmp_path, lose_everything
):
    export("--files", "all")
    lose_everything()
    url = (tmp_path / "new").as_uri()
    move = ("restore", FILE, "--image", "train:2", "--url", url)

    def cut(method, plural, query):
        if (method, plural) == ("POST", "trials") and "dryRun" not in query:
            raise Refusal(0)

    server.before = cut
    assert "no answer" in refusal(sweeplet(*move))
    server.before = lambda *_: None
    assert f"restored with --image train:2 --url {url}" in refusal(sweeplet("restore", FILE))
    assert "Its trials now run train:2" in sweeplet(*move).out
    assert read_place(server) == ("train:2", {"url": url})
    assert read_tree(tmp_path / "new") == MODELS | LOGS
    assert "bucket" not in json.dumps(server.objects)


def test_an_image_alone_only_copies_files(server, sweeplet, export, lose_everything):
    before = read_place(server)
    export()
    lose_everything()
    assert "the trials still run" in sweeplet("restore", FILE, "--image", "busybox:1.37").err
    assert read_place(server) == before


@pytest.mark.parametrize(
    ("namespace", "flags", "words"),
    [
        ("sweeplet.local", [], ["with --image", "with --claim"]),
        ("sweeplet.local", ["--image=i", "--claim=absent"], ["no claim absent in namespace ml"]),
        ("ml", ["--image=i"], ["no claim local", "with --claim"]),
    ],
)
def test_a_search_that_could_not_run_is_refused_before_any_write(
    server, sweeplet, export, lose_everything, namespace, flags, words
):
    spec = {"checkpoints": {"claimName": "local", "url": None}, "template": template(image="local")}
    server.update("experiments", "exp", metadata={"namespace": namespace}, spec=spec)
    export()
    lose_everything()
    line = refusal(sweeplet("restore", FILE, *flags))
    assert ([each for each in words if each not in line], server.writes) == ([], [])


def test_times_and_links_survive_export_restore_and_cp(sweeplet, export, bucket, lose_everything):
    folder = bucket / FOLDER / "1-1"
    inside = {"last": "deep/model", "deep/whole": "/sweeplet/checkpoint/deep/model", "here": "."}
    outside = {"up": "../2-1", "root": "/data", "round": "deep/../.."}
    for name, target in (inside | outside).items():
        (folder / name).symlink_to(target)
    times = {"deep/model": 1_700_000_000.25, "deep": 1_600_000_000.5}
    for name, time in times.items():
        os.utime(folder / name, (time, time))
    assert export().err.rstrip().endswith(": root, round, up")
    assert sweeplet("cp", "best", "live").err.count("lead out of the folder") == 1
    assert sweeplet("cp", "best", "saved", "--archive", FILE).code == 0
    lose_everything()
    assert sweeplet("restore", FILE).code == 0
    for copy in (Path("live"), Path("saved"), folder):
        assert {name: (copy / name).stat().st_mtime for name in times} == times
        links = {name: str((copy / name).readlink()) for name in inside}
        assert links == inside | {"deep/whole": "model"}
        assert not any((copy / name).is_symlink() for name in outside)


def test_an_archives_links_cannot_lead_out(sweeplet, export):
    def write_links(*links):
        lines = (json.dumps({"path": f"{FOLDER}/1-1/{p}", "target": t}) + "\n" for p, t in links)
        write_members(read_members() | {"links.jsonl": "".join(lines).encode()})

    export()
    write_links(("here", "."), ("up", "here/.."), ("out", "../.."))
    assert sweeplet("cp", "best", "copy", "--archive", FILE).err.endswith("folder: out\n")
    assert Path("copy/up").resolve() == Path("copy").resolve()
    write_links(("deep/top", ".."), ("deep/top/out", "../.."))
    assert "lies under a link" in refusal(sweeplet("cp", "best", "copy", "--archive", FILE))


def test_a_store_that_cannot_be_read_fails_the_export_unless_it_is_declined(server, sweeplet):
    place = {"url": "nodriver://bucket", "path": f"{FOLDER}/1-1"}
    server.update("trials", "exp-1", status={"checkpoint": place})
    assert "add --no-logs --files none" in refusal(sweeplet("export"))
    assert sweeplet("export", "--no-logs", "--files", "none").code == 0


def test_an_archive_cannot_choose_other_folders(server, sweeplet, export, bucket, lose_everything):
    export("--no-logs", "--files", "none")
    lose_everything()
    members = read_members() | {"files/other-0123abcd/1-1/model": b"", "files/loose": b""}
    trials = members["trials.jsonl"].replace(b"exp-0123abcd/1-1", b"other-0123abcd/1-1")
    write_members(members | {"trials.jsonl": trials})
    assert "is not a folder of exp-1" in refusal(sweeplet("restore", FILE))
    write_members(members)
    assert "trial 3 has no files in the archive" in sweeplet("restore", FILE).err
    assert not bucket.exists()


def test_a_directory_that_was_made_after_a_restore_is_restored(
    server, sweeplet, export, bucket, lose_everything
):
    path = f"{FOLDER}/1-1-89abcdef"
    (bucket / FOLDER / "1-1").rename(bucket / path)
    server.update("trials", "exp-1", status={"checkpoint": {"url": bucket.as_uri(), "path": path}})
    export("--no-logs", "--files", "best")
    lose_everything()
    assert sweeplet("restore", FILE).code == 0
    assert read_tree(bucket) == {f"{path}/deep/model": "model 1"}


def test_a_log_that_has_grown_since_the_export_keeps_its_end(server, sweeplet, export, bucket):
    export("--logs")
    for objects in server.objects.values():
        objects.clear()
    _, cut, grown = (bucket / path for path in LOGS)
    cut.write_text("lo")
    grown.write_text("log 3, and why it died")
    assert sweeplet("restore", FILE).code == 0
    assert (cut.read_text(), grown.read_text()) == ("log 2", "log 3, and why it died")


def test_the_client_exports_and_restores(bucket, lose_everything):
    with Client() as client:
        path = client.export("exp", logs=True, files="all")
        lose_everything()
        with pytest.warns(UserWarning, match="operator"):
            assert client.restore(path).metadata.name == "exp"
    assert read_tree(bucket) == MODELS | LOGS


def test_only_its_owner_can_read_an_archive(export):
    Path(FILE).touch(0o644)
    export()
    assert Path(FILE).stat().st_mode & 0o777 == 0o600


def test_export_names_the_variables_that_look_like_secrets(server, export):
    def pod(**values):
        env = [{"name": name, "value": value} for name, value in values.items()]
        env.append({"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}})
        return {"spec": {"containers": [{"name": "train", "image": "train:1", "env": env}]}}

    assert "secret" not in export().err
    harmless = {"PAD_TOKEN": "<pad>", "PASSWORD": "$(OTHER)", "LR": "0.1"}
    now = pod(DB="postgres://me:hunter2@db/x", MY_TOKEN="a1b2c3d4e5f6g7", **harmless)
    server.update("experiments", "exp", spec={"template": now})
    earlier = json.dumps({"template": pod(OLD_PASSWORD="hunter2")})
    server.update("configmaps", "exp-template-h", data={TEMPLATE_KEY: earlier})
    said = export().err
    assert "values of DB, MY_TOKEN, OLD_PASSWORD, which" in said
    assert "hunter2" not in said
