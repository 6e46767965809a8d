# Sourced by the other scripts. It sets $root, and defines use_environment.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# use_environment NAME [EXTRAS]: install this checkout in .venv-NAME, and set $bin to its programs.
# The environment is reused while pyproject.toml, the extras, Python and the checkout's path stay
# the same. $PYTHON chooses the interpreter.
use_environment() {
    local folder="$root/.venv-$1" target="$root${2:+[$2]}" python=${PYTHON:-python3} found wanted
    bin="$folder/bin"

    if ! found=$("$python" -c 'import sys; print(sys.base_prefix, sys.version)
sys.exit(sys.version_info < (3, 11))'); then
        echo "jcmab needs Python 3.11 or later, and $python is not. Set PYTHON to one that is." >&2
        exit 1
    fi
    wanted=$(printf '%s\n' "$found" "$target"; cat "$root/pyproject.toml")
    if [[ -f "$folder/installed" && $(<"$folder/installed") == "$wanted" ]]; then
        return
    fi

    echo "Installing jcmab in $folder. This is done once, and takes a minute or two." >&2
    "$python" -m venv --clear "$folder"
    "$bin/python" -m pip install --quiet --disable-pip-version-check --editable "$target"
    # Written last, so that an interrupted install is done again.
    printf '%s\n' "$wanted" >"$folder/installed"
}
