"""Experiments whose trials are shell scripts."""

from tests.sim import world

WAITS_ONCE = """
trap 'exit 0' TERM
echo loss=9
if [ $SWEEPLET_ATTEMPT = 1 ]; then sleep 600 & wait; fi
echo loss=${params.x}
"""
"""The first attempt waits for its fault, and then exits with 0 as if all were well."""


def shell(script, *, pod=None, **container):
    container = {"image": "localhost/busybox:1", "command": ["sh", "-c", script], **container}
    return {"spec": world.template(**container)["spec"] | (pod or {})}


def experiment(script="echo loss=${params.x}", *, name="exp", pod=None, container=None, **spec):
    manifest = world.manifest(name, template=shell(script, pod=pod, **container or {}), **spec)
    del manifest["metadata"]["namespace"]
    return manifest


def prefers(node):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    }


SMALL = {"resources": {"limits": {"memory": "64Mi"}}}
EAT = "dd if=/dev/zero of=/dev/null bs=200M count=1"
