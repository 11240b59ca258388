"""What a cluster can do to a pod."""

from sweeplet.kube.api import JOB


def suspend_and_resume(world, pod):
    world.store.change(JOB, pod.job, {"spec": {"suspend": True}})
    world.loop.call_later(0.3, world.store.change, JOB, pod.job, {"spec": {"suspend": False}})


def reboot(world, pod):
    world.cluster.power_off(pod.node.name)
    world.loop.call_later(5, world.cluster.plug, pod.node.name)


def refuse_starts(world, messages):
    """Have the runtime fail to start the trial's container in the next pods, with these words."""
    start_pod, left = world.cluster.start_pod, iter(messages)

    def start(pod):
        life = start_pod(pod)
        life.start_error = next(left, None)
        return life

    world.cluster.start_pod = start


FAULTS = {
    "evicted": (lambda world, pod: world.cluster.evict(pod), "Preempted"),
    "preempted": (lambda w, pod: w.cluster.evict(pod, "PreemptionByScheduler"), "Preempted"),
    "pod deleted": (lambda world, pod: pod.delete(), "Preempted"),
    "pod force-deleted": (lambda world, pod: pod.delete(force=True), "Preempted"),
    "Job deleted": (lambda world, pod: world.delete(JOB, "exp-1-1"), "Lost"),
    "Job suspended": (suspend_and_resume, "Preempted"),
    "node pressure": (
        lambda _, pod: pod.kill_by_kubelet(
            "Evicted", "The node was low on memory", disruption=True
        ),
        "Preempted",
    ),
    "node rebooted": (reboot, "NodeLost"),
    "node never returns": (lambda world, pod: world.cluster.power_off(pod.node.name), "NodeLost"),
    "node deleted": (lambda world, pod: world.cluster.delete_node(pod.node.name), "NodeLost"),
}
