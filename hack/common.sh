# shellcheck shell=bash
# Where the local cluster and its tools live. Sourced by the scripts beside it.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
KUBERNETES_VERSION=${KUBERNETES_VERSION:-1.34}

say() { echo "==> $*" >&2; }

die() {
  echo "error: $*" >&2
  exit 1
}

retry() { # SECONDS COMMAND...
  local deadline=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; return 1; }
    sleep 0.3
  done
}

# Outside the checkout, so that clones share downloads; short, because it holds Unix sockets.
CACHE=${SWEEPLET_CACHE:-/var/tmp}/sweeplet-$UID
(umask 077 && mkdir -p "$CACHE")
[[ -O $CACHE && ! -L $CACHE ]] || die "$CACHE is not yours. Set SWEEPLET_CACHE to another folder."
CACHE=$(cd "$CACHE" && pwd -P)
STATE=$CACHE/cluster
export STORAGE=$STATE/storage

# Every script here acts on the local cluster, whatever the user's own kubeconfig points to.
export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/kubectl-cache

provide() { # NAME PACKAGE...: put these conda-forge packages on the PATH, and their prefix in PREFIX
  PREFIX=$CACHE/$1-$KUBERNETES_VERSION
  shift
  if [[ $(cat "$PREFIX/.packages" 2>/dev/null) != "$*" ]]; then
    make -s -C "$ROOT" venv >&2
    say "Installing from conda-forge: $*"
    "$ROOT/.venv/bin/python" "$ROOT/hack/conda_install.py" "$PREFIX" "$CACHE/downloads" "$@" || exit
    echo "$*" >"$PREFIX/.packages"
  fi
  export PATH=$PREFIX/bin:$PATH
}

provide_clients() {
  # conda-forge lags behind Kubernetes, so a cluster after 1.34 gets the nearest kubectl there is.
  local minor=${KUBERNETES_VERSION#1.} kubectl="=$KUBERNETES_VERSION"
  ((minor <= 34)) || kubectl=">=1.34,<1.$((minor + 1))"
  # Helm 3.19 is the release that supports all of Kubernetes 1.31 to 1.34.
  provide clients "kubernetes-client$kubectl" kubernetes-helm=3.19
}
