# shellcheck shell=bash
# The back end of hack/cluster where a Docker engine answers.

NODES=(sweeplet-worker sweeplet-worker2)
export KIND_CLUSTER_NAME=sweeplet KIND_EXPERIMENTAL_PROVIDER=docker
# An attestation holds the time of the build, so an unchanged image would get a new ID.
export BUILDX_NO_DEFAULT_ATTESTATIONS=1

# Colima and Docker Desktop for Linux share only the home folder with their virtual machine.
export STORAGE=$HOME/.cache/sweeplet/storage

KIND_VERSION=0.32.0

# From kind's own release, since conda-forge has no kind for Arm and none that knows Kubernetes 1.36.
backend_tools() {
  local bin=$CACHE/kind-$KIND_VERSION platform url published
  if [[ ! -x $bin/kind ]]; then
    platform=$(uname -sm | tr 'A-Z ' 'a-z-' | sed -e s/x86_64/amd64/ -e s/aarch64/arm64/)
    url=https://github.com/kubernetes-sigs/kind/releases/download/v$KIND_VERSION/kind-$platform
    say "Downloading kind $KIND_VERSION"
    mkdir -p "$bin"
    curl -fsSL -o "$bin/draft" "$url" || die "cannot download $url."
    published=$(curl -fsSL "$url.sha256sum") || die "cannot download $url.sha256sum."
    [[ $(sha256 <"$bin/draft") == "${published%% *}"\ * ]] || die "$url has the wrong checksum."
    chmod +x "$bin/draft"
    mv "$bin/draft" "$bin/kind"
  fi
  export PATH=$bin:$PATH
}

sha256() { if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi; }

# From the releases of kind 0.31 and 0.32. A tag alone may later name an image for another release.
node_image() {
  [[ -z ${KIND_NODE_IMAGE:-} ]] || { echo "$KIND_NODE_IMAGE"; return; }
  case $KUBERNETES_VERSION in
    1.31) echo kindest/node:v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b ;;
    1.32) echo kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8 ;;
    1.33) echo kindest/node:v1.33.7@sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040 ;;
    1.34) echo kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48 ;;
    1.35) echo kindest/node:v1.35.0@sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f ;;
    1.36) echo kindest/node:v1.36.1@sha256:3489c7674813ba5d8b1a9977baea8a6e553784dab7b84759d1014dbd78f7ebd5 ;;
  esac
}

backend_check_version() {
  [[ -n $(node_image) ]] ||
    die "no image is pinned for Kubernetes $KUBERNETES_VERSION. Set KIND_NODE_IMAGE to one from" \
      "kind's release notes."
}

backend_up() {
  kind create cluster --kubeconfig "$KUBECONFIG" --image "$(node_image)" --config - <<END
apiVersion: kind.x-k8s.io/v1alpha4
kind: Cluster
nodes:
- role: control-plane
- role: worker
  extraMounts: [{hostPath: "$STORAGE", containerPath: "$STORAGE"}]
- role: worker
  extraMounts: [{hostPath: "$STORAGE", containerPath: "$STORAGE"}]
END
  # Built, not pulled and tagged: kind cannot load a multi-platform image from Docker's
  # containerd store.
  printf 'FROM busybox:1.37\nENV PATH=/bin\n' | docker build -q -t localhost/busybox:1 - >/dev/null
  kind load docker-image localhost/busybox:1
}

backend_is_intact() {
  local node format='{{.State.Status}} {{len .NetworkSettings.Networks}}'
  for node in sweeplet-control-plane "${NODES[@]}"; do
    [[ $(docker inspect --format "$format" "$node" 2>/dev/null) == "running 1" ]] || return 1
  done
}

kind_containers() {
  docker ps --all --quiet --filter "label=io.x-k8s.kind.cluster=$KIND_CLUSTER_NAME"
}

# This is what `kind delete cluster` does, and needs no download.
backend_down() {
  local node containers
  containers=$(kind_containers)
  # What pods wrote belongs to their users, so only a node's root can delete it.
  for node in "${NODES[@]}"; do
    docker exec "$node" find "$STORAGE" -mindepth 1 -delete 2>/dev/null || true
  done
  for node in $containers; do docker rm --force --volumes "$node" >/dev/null; done
  rm -rf "$STORAGE"
}

backend_build() { # DIR NAME
  docker build -q -t "$2" "$1"
  kind load docker-image "$2" >&2 # It skips the nodes that have this image ID.
}

node_ctr() { docker exec "$1" ctr --namespace k8s.io "${@:2}"; }

power_off() { docker kill "$1" >/dev/null; }
power_on() { docker start "$1" >/dev/null; }
unplug() { docker network disconnect kind "$1"; }
plug() { docker network connect kind "$1"; }
# Paused, not killed: a restarted container may get an address that its certificates do not name.
control_off() { docker pause sweeplet-control-plane >/dev/null; }
control_on() { docker unpause sweeplet-control-plane >/dev/null; }
