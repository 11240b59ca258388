# shellcheck shell=bash
# Starts and stops the lab's long-running processes, by name.

# A PID may have been given to another process since it was recorded. With its start time it cannot.
identity() { # PID
  awk '$3 != "Z" { print $1, $22 }' "/proc/$1/stat" 2>/dev/null
}

is_running() { # NAME
  local pid started
  [[ -f $STATE/$1.pid ]] && read -r pid started <"$STATE/$1.pid" &&
    [[ $(identity "$pid") == "$pid $started" ]]
}

# runc freezes a container for a moment, and if it dies meanwhile, no signal reaches that container.
thaw() { # NAME
  find /sys/fs/cgroup/freezer -path "*/sweeplet-$1/*" -name freezer.state \
    -exec sh -c 'for state; do echo THAWED >"$state"; done' sh {} +
}

has_ended() { # NAME PID
  [[ -z $(identity "$2") ]] || { thaw "$1"; false; }
}

start() { # NAME COMMAND...
  is_running "$1" && return
  setsid env --chdir=/ "${@:2}" </dev/null &>>"$STATE/$1.log" &
  identity $! >"$STATE/$1.pid"
}

# A host is PID 1 of its own PID namespace: killing it kills all that runs on the host.
start_host() { # NAME NETWORK COMMAND...
  start "$1" nsenter --net="/run/netns/sweeplet-$2" \
    unshare --pid --mount --uts --ipc --fork --kill-child --mount-proc "${@:3}"
}

stop() { # NAME
  local pid children child
  is_running "$1" || return 0
  read -r pid _ <"$STATE/$1.pid"
  mapfile -t children < <(pgrep --parent "$pid")
  kill -KILL "$pid" "${children[@]}" 2>/dev/null || true
  for child in "$pid" "${children[@]}"; do retry 30 has_ended "$1" "$child"; done
  rm "$STATE/$1.pid"
}

remove_cgroups() {
  local cgroup
  [[ -f $STATE/cgroups ]] || return 0
  while read -r cgroup; do
    [[ ! -d $cgroup ]] || retry 20 find "$cgroup" -depth -type d -delete
  done <"$STATE/cgroups"
}
