# shellcheck shell=bash
# The pinned Python tools of the folder $HERE, kept in the cache. Sourced by that folder's `build`.

CACHE=$(readlink -m "${YANETES_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/yanetes}/${HERE##*/}")
CONDA=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/conda

fail() { echo "${HERE##*/}/build: $*" >&2; exit 1; }

digest() { cat "$@" | sha256sum | cut -d' ' -f1; }

VENV=$CACHE/venv-$(digest "$HERE"/requirements{,-dev}.txt | cut -c-16)

pip_install() {
  PIP_ROOT_USER_ACTION=ignore \
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --only-binary :all: "$@"
}

# Takes a lock for the rest of the subshell, because checkouts share the cache.
lock() {
  mkdir -p "$CACHE"
  exec 9>"$CACHE/lock"
  flock 9
}

tools() (
  lock
  if [ -e "$VENV/complete" ] && [ -x "$VENV/bin/python" ]; then return; fi
  local python=python3.11
  if ! "$python" -c 'import ensurepip, ssl' 2>/dev/null; then
    python=$("$CONDA" install python)/python3.11
  fi
  "$python" -m venv --clear "$VENV"
  pip_install -r "$HERE/requirements.txt" -r "$HERE/requirements-dev.txt"
  touch "$VENV/complete"
)

lint() {
  tools
  cd "$HERE" || exit
  "$VENV/bin/ruff" check --no-cache
  "$VENV/bin/ruff" format --no-cache --check
  "$VENV/bin/mypy" --cache-dir "$VENV/mypy-cache"
}
