# shellcheck shell=bash
# The back end of hack/cluster without Docker: real Kubernetes on one Linux machine.
#
# Each host has its own network, mount, PID and cgroup namespaces, and the network has no route
# out. The nodes share the machine's files, which is what makes a hostPath ReadWriteMany.

source "$ROOT/hack/lab/credentials.sh"
source "$ROOT/hack/lab/hosts.sh"
source "$ROOT/hack/lab/images.sh"
source "$ROOT/hack/lab/network.sh"

DEBIAN_PACKAGES=(buildah busybox-static conntrack containerd containernetworking-plugins iproute2
  iptables mmdebstrap openssl procps runc socat)

# It can run any version that conda-forge has, and backend_tools fails for the others.
backend_check_version() { :; }

backend_tools() {
  local installed
  installed=$(dpkg-query -Wf '${db:Status-Status}\n' "${DEBIAN_PACKAGES[@]}" 2>&1 | sort -u) || true
  if [[ $installed != installed ]]; then
    say "Installing from Debian: ${DEBIAN_PACKAGES[*]}"
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      "${DEBIAN_PACKAGES[@]}" >/dev/null
  fi
  provide lab "kubernetes-server=$KUBERNETES_VERSION" "kubernetes-node=$KUBERNETES_VERSION" \
    etcd=3.4 coredns=1.8
}

backend_up() {
  local node
  ((${#STATE} <= 70)) || die "$STATE is too long to hold Unix sockets. Set SWEEPLET_CACHE."
  busybox_image
  cluster_credentials
  hub_network
  start_api_relay
  control_on
  retry 120 api_is_ready
  for node in "${NODES[@]}"; do
    node_credentials "$node"
    node_network "$node"
    power_on "$node"
  done
}

backend_is_intact() {
  local node
  is_running relay && is_running control || return 1
  for node in "${NODES[@]}"; do
    is_running "$node" && is_plugged "$node" || return 1
  done
}

backend_down() {
  local name
  for name in "${NODES[@]}" control relay; do stop "$name"; done
  remove_networks
  remove_cgroups
}

node_ctr() { ctr --address "$STATE/$1/containerd.sock" --namespace k8s.io "${@:2}"; }

power_off() { stop "$1"; }
power_on() { start_host "$1" "$1" "$ROOT/hack/lab/node" "$1"; }
control_off() { stop control; }
control_on() { start_host control hub "$ROOT/hack/lab/control-plane"; }
