"""`notify`, with real Secrets and a real webhook."""

from tests.e2e.manifests import experiment
from tests.e2e.receiver import TOKEN, Receiver


def test_the_end_is_told_from_an_image_with_no_python_once_the_secret_exists(kubectl):
    receiver = Receiver(kubectl)
    kubectl.apply(experiment(notify={"secretName": "webhook"}))
    kubectl.finish()

    def find_warnings():
        return str(kubectl.get("swexp", "exp")["status"].get("warnings", ""))

    kubectl.until(lambda: "the Secret does not exist" in find_warnings(), "the warning")
    receiver.create_secret()
    (post,) = kubectl.until(lambda: receiver.list_posts("exp"), "the notice")
    assert (post["event"], post["best"]["trial"]) == ("Ended", "exp-1")
    kubectl.until(lambda: not find_warnings(), "the warning to go")
    assert TOKEN not in kubectl.run("get", "swexp,jobs,events", "--output=json")
