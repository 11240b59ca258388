"""What a trial is given, and what happens when it is given nothing."""

import json
import subprocess

import pytest

from sweeplet.protocol.pod import NAMES_DIFFER
from tests.trial.pods import HELPER, ROOT

TRAINING = """
    saved = trial.restore()
    total = float((saved.path / "total").read_text()) if saved else trial.seed()
    for epoch in range(saved.step + 1 if saved else 1, trial.fidelity(3) + 1):
        total += trial.param("lr", 0.5)
        trial.report(epoch, total=total)
        with trial.save(epoch) as folder:
            (folder / "total").write_text(str(total))
        assert not trial.should_stop()
"""


@pytest.mark.slow
def test_a_parameter_has_the_type_of_its_default(trial):
    given = {"lr": 1, "layers": 3.0, "amp": True, "betas": [0.9, 0.99], "opt": "7", "depth": None}
    defaults = {"lr": 0.1, "layers": 1, "amp": False, "betas": (), "opt": "", "depth": None, "x": 2}
    code = f"print([trial.param(*each) for each in {defaults}.items()])"
    assert trial.run(code, params=json.dumps(given)).log == (
        "[1.0, 3, True, (0.9, 0.99), '7', None, 2]\n"
    )


@pytest.mark.parametrize(("value", "default"), [(0.5, 1), (True, 1.0), ("no", False), (None, 1)])
@pytest.mark.slow
def test_a_parameter_is_never_bent_to_fit(trial, value, default):
    failed = trial.run(f"trial.param('x', {default})", params=json.dumps({"x": value}), exits=1)
    assert failed.diagnosis.message.startswith(f"TypeError: parameter x is {value!r}, but")


@pytest.mark.slow
def test_a_script_takes_its_parameters_seed_and_fidelity(trial):
    ran = trial.run(TRAINING, params='{"lr": 2}', seed=10, fidelity=2)
    assert ran.logged("total").curve == ((1, 12), (2, 14))


@pytest.mark.slow
def test_outside_a_cluster_it_runs_with_its_defaults_and_leaves_nothing(trial):
    code = TRAINING + "    assert not folder.exists() and sys.excepthook is sys.__excepthook__"
    ran = trial.run(code, in_cluster=False)
    assert ran.logged("total").curve == ((1, 0.5), (2, 1), (3, 1.5))
    assert not list(trial.checkpoints.iterdir())


@pytest.mark.slow
def test_a_promoted_trial_goes_on_from_its_rung(trial):
    trial.run(TRAINING, fidelity=2)
    assert trial.run(TRAINING, fidelity=4).logged("total").curve == ((3, 1.5), (4, 2))


@pytest.mark.slow
def test_a_run_by_hand_resumes_from_a_trial_and_from_itself(trial):
    trial.run(TRAINING, fidelity=1, attempt=4)
    for epoch in (2, 3):
        ran = trial.run(
            TRAINING, in_cluster=False, checkpoint_dir=trial.checkpoints, fidelity=epoch
        )
        assert ran.logged("total").curve == ((epoch - 1, (epoch - 1) / 2), (epoch, epoch / 2))


@pytest.mark.slow
def test_outside_a_worker_serve_calls_its_function_once(trial):
    assert trial.run("trial.seed(); trial.serve(lambda: print(1)); print(2)").log == "1\n2\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "is_told"),
    [
        ("trial.param('learning_rate', 0.1); trial.param('depth', 1)", True),
        ("trial.param('lr', 0.1); trial.param('depth', 1); trial.param('momentum', 0.9)", False),
        ("trial.param('depth', 1)", False),
        ("trial.param('momentum', 0.9); os.environ['SWEEPLET_PARAMS']", False),
        ("trial.param('depth', 1); trial.param('momentum', 0) and trial.param('lr', 0.1)", False),
    ],
)
def test_a_name_that_is_no_parameter_is_told_of_only_beside_one_that_has_no_use(
    trial, code, is_told
):
    log = trial.run(code, params='{"lr": 0.5, "depth": 2}').log
    assert (NAMES_DIFFER + '[["learning_rate"], ["lr"]]' in log) == (NAMES_DIFFER in log) == is_told


@pytest.mark.slow
def test_the_file_stays_small_and_its_names_stay_put(trial):
    names = trial.run("print(*trial.__all__)").log
    assert names == "Checkpoint fidelity param repeat report restore save seed serve should_stop\n"
    assert len(HELPER.read_text().splitlines()) < 950


@pytest.mark.slow
def test_it_runs_on_python_3_9(trial):
    command = [ROOT / "hack/tool", "python3.9", "-c", "import sys; print(sys.executable)"]
    trial.python = [subprocess.check_output(command, text=True).strip()]
    trial.run("assert sys.version_info[:2] == (3, 9)")
    trial.run(TRAINING, fidelity=1)
    assert trial.run(TRAINING, params='{"lr": 2}').left("total").latest == {"total": 4.5}
    trial.run("trial.should_stop(); signal.raise_signal(15); assert trial.should_stop()")
    for code in (
        "with trial.save(1): 1 / 0",
        "t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join(); sys.exit(1)",
    ):
        failed = trial.run(code, exits=1)
        assert failed.recorded.type == "ZeroDivisionError"
        assert "copied.py" not in failed.log
