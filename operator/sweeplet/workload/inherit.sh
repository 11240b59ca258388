# inherit FOLDER PARENT CHILD: the child's directory appears whole, by one rename, or not at all.
set -eu
cd "$1"
parent=$2 child=$3

has_files() { [ -n "$(ls -A "$1" 2>/dev/null)" ]; }

# Empty folders hold no model, and neither do Sweeplet's own notes.
has_saved() {
  for entry in "$1"/* "$1"/.[!.]*; do
    case $entry in
      */sweeplet-v1/checkpoint-*/checkpoint.json) ;;
      */sweeplet-v1/checkpoint-*/* | */.sweeplet-*) continue ;;
      */sweeplet-v1/checkpoint-*) ;;
      */sweeplet-v1/*) continue ;;
    esac
    if [ -L "$entry" ] || [ -f "$entry" ]; then return 0; fi
    if [ -d "$entry" ] && has_saved "$entry"; then return 0; fi
  done
  [ ! -r "$1" ] # Then the copy says what is wrong.
}

check_parent() {
  if [ ! -d "$parent" ]; then
    echo "The parent's checkpoint directory is missing from the claim. Put it back and retry" >&2
    exit 1
  elif ! has_saved "$parent"; then
    echo "The parent left no files in its checkpoint directory, so there is nothing to go on" \
      "from. Have the script save its model in SWEEPLET_CHECKPOINT_DIR, and start a new Experiment" >&2
    exit 1
  fi
}

# The pods of one attempt would spoil each other's drafts, so rank 0 copies and the others wait.
if [ "${SWEEPLET_RANK:-0}" != 0 ]; then
  until has_files "$child"; do
    check_parent
    sleep 1
  done
  exit
fi

rmdir "$child" 2>/dev/null || true
if [ ! -d "$child" ]; then
  check_parent
  # Renamed first, so that an earlier attempt that still runs cannot commit a half-deleted copy.
  for old in ".copy-$child".*; do
    mv "$old" ".trash-$child.${old##*.}" 2>/dev/null || true
  done
  rm -rf ".trash-$child".* || true
  draft=$(mktemp -d ".copy-$child.XXXXXX")
  copy_folder "$parent" "$draft/$child"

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
