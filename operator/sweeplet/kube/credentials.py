"""Finding the cluster, as kubectl would."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from kubernetes.aio import client, config
from kubernetes.aio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from sweeplet.kube.api import ApiError
from sweeplet.kube.exec_plugin import PluginFailed, run_exec_plugin

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_IMPERSONATION = ("as", "as-uid", "as-groups", "as-user-extra")


class NoCredentials(ApiError):
    pass


@dataclass(frozen=True)
class Login:
    configuration: Any
    namespace: str


@dataclass(frozen=True, kw_only=True)
class Credentials:
    kubeconfig: str | None = None
    context: str | None = None

    async def load(self) -> Login:
        """Read the credentials. Nothing is cached, since tokens are rotated."""
        configuration = client.Configuration()
        path = self.kubeconfig or os.environ.get("KUBECONFIG")
        try:
            if not (path or self.context) and (namespace := _pod_namespace()):
                config.load_incluster_config(configuration)
                return Login(configuration, namespace)
            merged = KubeConfigMerger(_existing(path)).config
            loader = KubeConfigLoader(merged, self.context, config_base_path=None)
            context = loader.current_context["context"]
            await _prepare_user(merged["users"].get_with_name(context.get("user"), safe=True))
            await loader.load_and_set(configuration)
            _check_proxy(configuration)
        except PluginFailed as error:
            raise NoCredentials(str(error)) from None
        except Exception as error:  # The loader lets out whatever a damaged file makes it raise.
            cause = " ".join(str(error).split()).rstrip(".")
            raise NoCredentials(
                f"cannot use the kubeconfig {path or '~/.kube/config'} ({cause}). "
                "Name a working one with --kubeconfig or KUBECONFIG"
            ) from None
        return Login(configuration, context.get("namespace", "default"))


async def _prepare_user(entry: Any) -> None:
    """Refuse what the loader would ignore, and put an exec plugin's credentials in its place."""
    user = (entry and entry.safe_get("user")) or {}
    for key in _IMPERSONATION:
        if user.get(key):
            raise ValueError(
                f"the user {entry['name']} has `{key}:`, and Sweeplet does not impersonate. "
                "Remove it, or use --context"
            )
    if plugin := user.pop("exec", None):
        user |= await run_exec_plugin(plugin, folder=Path.cwd() / Path(entry.path).parent)


def _check_proxy(configuration: Any) -> None:
    server = urlsplit(configuration.host)
    setting, proxy = "proxy-url", configuration.proxy
    if not proxy and not proxy_bypass(server.hostname or ""):
        setting, proxy = f"{server.scheme.upper()}_PROXY", getproxies().get(server.scheme)
    if proxy and proxy.lower().startswith("socks"):
        raise ValueError(
            f"{setting} names a SOCKS proxy, and Sweeplet can use only an HTTP one. "
            "Run kubectl proxy, and use its address as the server"
        )


def _existing(paths: str | None) -> str:
    """Return the files of a list that exist, as kubectl does. The loader would log the others."""
    listed = filter(None, (paths or "~/.kube/config").split(os.pathsep))
    if found := [path for path in listed if Path(path).expanduser().exists()]:
        return os.pathsep.join(found)
    raise FileNotFoundError("no such file")


def _pod_namespace() -> str | None:
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ and _POD_NAMESPACE.exists()
    return _POD_NAMESPACE.read_text().strip() if in_pod else None
