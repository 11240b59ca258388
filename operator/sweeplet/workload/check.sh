# check FOLDER ANSWERS QUESTION...: what the runner does for a URL, on a claim with no Python.
set -eu
cd "$1"
answers=$2
shift 2

case $(uname) in
  Darwin) list() { find "$1" -exec stat -f '%m %Fm %z %N' {} +; } ;;
  *) list() { find "$1" -exec stat -c '%Y %y %s %n' {} +; } ;;
esac

has_changed() {
  for marker in "$name"/sweeplet-v1/attempt-*; do
    case ${marker##*/attempt-} in
      *[!0-9]*) ;;
      *) [ "${marker##*/attempt-}" -le "$attempts" ] || return 0 ;;
    esac
  done
  [ "$newest" != 0 ] || return 1
  printf '%s\n' "$before" | {
    while read -r time _; do
      if [ "$time" -gt "$newest" ] 2>/dev/null; then exit 0; fi
    done
    exit 1
  }
}

# The copy appears whole, by one rename, or not at all.
make_copy() {
  rm -rf ".copy-$copy"
  failed=''
  copy_folder "$name" ".copy-$copy" || failed=yes
  if [ "$(list "$name" 2>/dev/null)" != "$before" ]; then
    answer=changed
  elif [ -z "$failed" ]; then
    sync -f ".copy-$copy" 2>/dev/null || sync
    mv ".copy-$copy" "$copy"
    answer=copied
  fi
  rm -rf ".copy-$copy"
  [ -n "$answer" ] || exit 1
}

found=''
for question; do
  name=${question%%,*} rest=${question#*,} answer=''
  attempts=${rest%%,*} rest=${rest#*,}
  newest=${rest%%,*} copy=${rest#*,}
  if [ -n "$copy" ] && [ -d "$copy" ]; then
    answer=copied
  elif [ ! -d "$name" ]; then
    answer=missing
  else
    # The original may delete a file while this lists it.
    before=$(list "$name") || before=$(list "$name")
    if has_changed; then
      answer=changed
    elif [ -n "$copy" ]; then
      make_copy
    else
      answer=same
    fi
  fi
  found="$found ${name%%-*}=$answer"
done
# shellcheck disable=SC2086
printf '%s\n' $found >"$answers"
