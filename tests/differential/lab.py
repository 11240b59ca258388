"""What the searches share: a namespace, the two stores, and a folder that their pods mount."""

import shutil
import threading
from pathlib import Path

from tests.differential.manifest import EARLIER
from tests.e2e.kubectl import Cluster, find_operator_image


class Lab:
    """Without a `ReachableBucket`, it has only the claim. With a `Receiver`, searches notify."""

    def __init__(self, kubectl, scratch, bucket=None, receiver=None):
        self.receiver = receiver
        self.kubectl, self.scratch, self._bucket = kubectl, scratch, bucket and bucket.here
        self._killing, self.is_closing = threading.Lock(), False
        kubectl.apply(EARLIER)
        self.folder, self._claim = kubectl.claim("test"), kubectl.claim("files")
        shutil.copytree(Path(__file__).with_name("scripts"), self.folder / "scripts")
        kubectl.finish(EARLIER["metadata"]["name"])
        self.url = bucket and bucket.here.url
        self.pod = {"volumes": [{"name": "test", "persistentVolumeClaim": {"claimName": "test"}}]}
        mounts = [{"name": "test", "mountPath": "/test"}]
        self.container = {"image": find_operator_image(), "volumeMounts": mounts}
        if bucket:
            self.pod["volumes"] += bucket.pod["volumes"]
            mounts += bucket.container["volumeMounts"]
            self.container["env"] = bucket.container["env"]

    def sweeplet(self, *args):
        return self.kubectl.sweeplet(*args, env=self._bucket and self._bucket.env)

    def kill_operator(self):
        with self._killing:
            Cluster().start_operator()
            Cluster().kill_operator()

    def has_files(self, place):
        """Whether anything is in a Trial's `status.checkpoint`."""
        if "url" in place:
            return bool(self._bucket.fs.find(f"{place['url']}/{place['path']}"))
        return any(path.is_file() for path in (self._claim / place["path"]).rglob("*"))

    def lose_files(self, place):
        """Take the whole folder of that Trial's Experiment out of the store."""
        folder = place["path"].partition("/")[0]
        if "url" in place:
            if self.has_files(place | {"path": folder}):
                self._bucket.fs.rm(f"{place['url']}/{folder}", recursive=True)
        else:
            (self._claim / folder).rename(self._claim / f"lost-{folder}")
