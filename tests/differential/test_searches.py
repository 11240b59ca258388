"""Every two features and faults meet in some search, which must give the plain run's answers.

The searches mostly wait, so all that are selected run in threads, and each test collects one.
"""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.differential.cases import build_cases, choose_part
from tests.differential.lab import Lab
from tests.differential.search import Search
from tests.e2e.bucket import reach_bucket
from tests.e2e.kubectl import Cluster, Kubectl, open_namespace
from tests.e2e.receiver import Receiver

_AT_ONCE = 6
_PART = choose_part(build_cases())
# The deletions have met every other value, so these do too, without making the sample larger.
_WITH_A_BAD_GPU = [case._replace(fault="ECC") for case in build_cases() if case.fault == "deletion"]
_CASES = [
    pytest.param(
        f"case{number:02}",
        case,
        id="-".join([f"case{number:02}", *case]),
        marks=[pytest.mark.sampled] * (case in _PART),
    )
    for number, case in enumerate([*build_cases(), *_WITH_A_BAD_GPU])
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with (
        open_namespace(Kubectl(f"differential-{secrets.token_hex(3)}")) as kubectl,
        reach_bucket(kubectl, tmp_path_factory.mktemp("s3")) as bucket,
    ):
        receiver = Receiver(kubectl)
        receiver.create_secret()
        yield Lab(kubectl, tmp_path_factory.mktemp("archives"), bucket, receiver)
    Cluster().restore()


@pytest.fixture(scope="module")
def searches(request, lab):
    selected = [i.callspec.params for i in request.session.items if i.module is request.module]
    # A killed operator holds up every search, so those cases come together, at the end.
    selected.sort(key=lambda each: each["case"].fault == "operator")
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield {each["name"]: pool.submit(Search(lab, **each).run) for each in selected}
        lab.is_closing = True
        pool.shutdown(cancel_futures=True)


@pytest.mark.slow
@pytest.mark.timeout(3600)  # One test may wait for all the other searches.
@pytest.mark.parametrize(("name", "case"), _CASES)
def test_it_gives_the_known_answers(searches, name, case):
    if error := searches[name].exception():
        if not isinstance(error, AssertionError):
            raise error
        pytest.fail(f"{case}\n{error}", pytrace=False)
