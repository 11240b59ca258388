"""A worker with scripts that call `trial.serve`."""

from tests.runner.workers import attempt


def test_a_script_loads_once_and_finishes_when_the_worker_leaves(worker):
    command = worker.script("""
        print("load")
        trial.serve(lambda: print(trial.param("x", 0), end=""))
        print("bye")
    """)
    ends = worker.run(*(attempt(id_, command, params={"x": x}) for x, id_ in enumerate("abc")))
    assert [end["code"] for end in ends] == [0, 0, 0]
    assert [worker.output(id_) for id_ in "abc"] == [["load", "0"], ["1"], ["2"]]
    worker.tell(leave="now")
    assert (worker.await_exit(), worker.lines[-1]) == (0, "bye")
