#!/bin/sh
# Make a virtual environment, if it is not there, and install into it:
#
#     scripts/make_env.sh FOLDER REQUIREMENT...
#
# It uses uv if that is on the PATH, else pip. Set PYTHON to choose the interpreter.
set -eu

fail() {
    echo "$*" >&2
    exit 1
}

new_enough() {
    "$1" -c 'import sys; sys.exit(sys.version_info < (3, 12))' >/dev/null 2>&1
}

find_python() {
    pyenv=$(pyenv root 2>/dev/null || echo "${PYENV_ROOT:-${HOME:-}/.pyenv}")
    # 3.12 comes first: it is the version that is tested.
    for candidate in python3.12 "$pyenv"/versions/3.12*/bin/python python3 python \
        python3.13 python3.14 "$pyenv"/versions/*/bin/python; do
        if new_enough "$candidate"; then
            echo "$candidate"
            return
        fi
    done
}

has_uv() {
    command -v uv >/dev/null
}

folder=$1
shift

if [ ! -e "$folder/bin/python" ]; then
    python=${PYTHON:-$(find_python)}
    if [ -n "${PYTHON:-}" ] && ! new_enough "$PYTHON"; then
        fail "pymc-forest needs Python 3.12 or newer, which PYTHON=$PYTHON is not."
    elif has_uv; then
        uv venv --python "${python:-3.12}" "$folder" ||
            fail "pymc-forest needs Python 3.12 or newer, and uv could not provide it."
    elif [ -z "$python" ]; then
        fail "pymc-forest needs Python 3.12 or newer, and none was found on the PATH or in pyenv." \
            "Install one, or install uv, or name one: make demo PYTHON=/path/to/python"
    elif ! "$python" -m venv "$folder"; then
        rm -f "$folder/bin/python" # so that the next try starts again
        fail "$python cannot make an environment. On Debian and Ubuntu, install python3-venv."
    fi
fi
new_enough "$folder/bin/python" ||
    fail "$folder has a Python older than 3.12. Remove that folder and try again."

# Without bytecode, importing PyMC takes several seconds every time. pip compiles it unasked.
if has_uv; then
    uv pip install --compile-bytecode --python "$folder/bin/python" "$@"
else
    "$folder/bin/python" -m pip --version >/dev/null 2>&1 || "$folder/bin/python" -m ensurepip
    echo "Installing into $folder. This takes a minute or two."
    "$folder/bin/python" -m pip install --quiet "$@"
fi
