"""A worker with commands that know nothing of it."""

from tests.runner.workers import attempt


def test_attempts_run_in_order_each_with_its_output_code_and_message(worker):
    first = attempt("a", 'printf out; echo err >&2; echo why >"$SWEEPLET_TERMINATION_LOG"; exit 3')
    a, b = worker.run(first, attempt("b", "echo $SWEEPLET_TRIAL"))
    assert worker.events == ["begin a", "end a", "begin b", "end b"]
    assert (worker.output("a"), a["code"], a["message"]) == (["err", "out"], 3, "why\n")
    assert (worker.output("b"), b["code"], b.get("message"), b["count"]) == (["b"], 0, None, 2)
    assert a["startedAt"] <= a["finishedAt"] <= b["startedAt"]
