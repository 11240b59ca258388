# inherit FOLDER PARENT CHILD: the child's directory appears whole, by one rename, or not at all.
set -eu
cd "$1"
parent=$2 child=$3

# The pods of one attempt would spoil each other's drafts, so rank 0 copies and the others wait.
has_files() { [ -n "$(ls -A "$1" 2>/dev/null)" ]; }
if [ -r "$parent" ] && ! has_files "$parent"; then
  mkdir -p "$child"
  exit
elif [ "${SWEEPLET_RANK:-0}" != 0 ]; then
  until has_files "$child"; do sleep 1; done
  exit
fi

rmdir "$child" 2>/dev/null || true
if [ ! -d "$child" ]; then
  if [ ! -d "$parent" ]; then
    echo "The parent's checkpoint directory is missing from the claim. Put it back and retry" >&2
    exit 1
  fi
  # Renamed first, so that an earlier attempt that still runs cannot commit a half-deleted copy.
  for old in ".copy-$child".*; do
    mv "$old" ".trash-$child.${old##*.}" 2>/dev/null || true
  done
  rm -rf ".trash-$child".* || true
  draft=$(mktemp -d ".copy-$child.XXXXXX")
  cp -a "$parent" "$draft/$child"

  # sweeplet.trial numbers its files by attempt, and the child's attempts start from 1 again.
  home=$draft/$child/sweeplet-v1 newest='' attempt=-1 serial=-1
  for facts in "$home"/checkpoint-*-*/checkpoint.json; do
    [ -f "$facts" ] || continue
    each=${facts%/*}
    numbers=${each##*/checkpoint-}
    a=${numbers%-*} s=${numbers#*-}
    if [ "$a" -gt "$attempt" ] || { [ "$a" -eq "$attempt" ] && [ "$s" -gt "$serial" ]; }; then
      newest=$each attempt=$a serial=$s
    fi
  done
  [ -z "$newest" ] || mv "$newest" "$draft/newest"
  rm -rf "$home"/attempt-* "$home"/checkpoint-* "$home"/draft-* "$home"/trash-*
  [ -z "$newest" ] || mv "$draft/newest" "$home/checkpoint-0-0"

  sync -f "$draft" 2>/dev/null || sync
  # Into the folder, not to the name: if another attempt was first, this fails rather than nests.
  mv "$draft/$child" . || [ -d "$child" ]
fi
rm -rf ".copy-$child".* || true
