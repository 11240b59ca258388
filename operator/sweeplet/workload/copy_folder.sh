# copy_folder SOURCE TARGET: goes before each script that copies checkpoints.
# Azure Files lets only the owner set times. The order of the files is then kept by touching each,
# since a script may resume from its newest.
copy_folder() {
  cp -a "$1" "$2" 2>/dev/null && return
  rm -rf "$2"
  cp -RP "$1" "$2" || return
  (cd "$1" && find . -type f -exec ls -1tr {} +) | while IFS= read -r file; do
    touch -c "$2/$file" && sleep 0.01 || true
  done
}
