"""What a notice's pod does, and the webhook that it posts to. `tests/runner` runs the real one."""

import json

from sweeplet.workload.post_notice import NOT_ACCEPTED


class Webhook:
    def __init__(self):
        self.posts = []
        """The bodies that it has accepted."""
        self.tries = 0
        self.refusal = None

    async def take(self, process):
        self.tries += 1
        await process.work(2)
        if self.refusal:
            process.termination_message = self.refusal
            return NOT_ACCEPTED
        self.posts.append(json.loads(process.argv[-1]))
        await process.work(2)

    @property
    def events(self):
        return [post["event"] for post in self.posts]
