# shellcheck shell=bash
# The set-up that the other scripts share. Source it, then call the need_* functions that apply.
# Everything is installed inside the checkout, and again only when its list of packages changes.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv
TOOLS=$ROOT/.tools

say() { echo "mcpcap: $*" >&2; }
die() { say "$*"; exit 1; }

# On an older Python, pip would quietly install a mitmproxy that is too old.
python_will_do() { "$1" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; }

find_python() {
    local candidate pyenv=${PYENV_ROOT:-$HOME/.pyenv}
    if [ -n "${PYTHON:-}" ]; then
        python_will_do "$PYTHON" || die "PYTHON=$PYTHON is not a Python 3.12 or later with the venv module."
        echo "$PYTHON"
        return
    fi
    for candidate in python3 python3.{14,13,12} python "$pyenv"/versions/3.{14,13,12}*/bin/python "$pyenv"/versions/*/bin/python; do
        if python_will_do "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    die "found no Python 3.12 or later with the venv module, on PATH or in pyenv. Install one, or name it: PYTHON=/path/to/python"
}

# need_python base|dev: puts an environment with mcpcap first on PATH; with `dev`, it also has the test tools.
need_python() {
    local python stamp=$VENV/installed-$1 target=$ROOT
    [ "$1" = base ] || target="${ROOT}[$1]"
    if [ -d "$VENV" ] && [ ! -f "$VENV/made-in" ]; then
        # Someone made this one by hand, so it is not ours to replace.
        python_will_do "$VENV/bin/python" || die "$VENV has no Python 3.12 or later. Remove it, and run this again."
        [ -x "$VENV/bin/pip3" ] || "$VENV/bin/python" -m ensurepip >&2
    elif ! python_will_do "$VENV/bin/python" || [ "$(cat "$VENV/made-in")" != "$ROOT" ]; then
        # An environment holds absolute paths, so a checkout that has moved needs a new one.
        python=$(find_python) || exit
        say "creating $VENV with $("$python" --version)"
        "$python" -m venv --clear "$VENV"
        echo "$ROOT" >"$VENV/made-in"
    fi
    if ! cmp -s "$ROOT/pyproject.toml" "$stamp"; then
        say "installing Python packages, which may take a minute"
        "$VENV/bin/python" -m pip install -qq --disable-pip-version-check --editable "$target" >&2
        cp "$ROOT/pyproject.toml" "$stamp"
        cp "$ROOT/pyproject.toml" "$VENV/installed-base"
    fi
    PATH=$VENV/bin:$PATH
}

# Older versions ignore the proxy variables.
node_will_do() {
    command -v npm >/dev/null && node -e '
        const [major, minor] = process.versions.node.split(".").map(Number);
        process.exit(major >= 24 || (major === 22 && minor >= 21) ? 0 : 1)' 2>/dev/null
}

# from_conda_forge NAME PACKAGE: installs a package into .tools/NAME. Fails if there is no micromamba.
from_conda_forge() {
    command -v micromamba >/dev/null || return
    say "installing $2 from conda-forge"
    micromamba create --yes --quiet --root-prefix "$TOOLS/mamba" --prefix "$TOOLS/$1" --override-channels --channel conda-forge "$2" >&2
}

# from_npm NAME PACKAGE_JSON [PACKAGE...]: installs its packages into .tools/NAME, and puts a recent Node on PATH.
# Only the packages named may run their install scripts.
from_npm() {
    local folder=$TOOLS/$1 wanted=$2 quietly=(--loglevel=error --no-audit --no-fund --no-update-notifier)
    shift 2
    if ! node_will_do; then
        PATH=$TOOLS/node/bin:$PATH
        node_will_do || { from_conda_forge node nodejs=24 && hash -r && node_will_do; } ||
            die "the tests need Node 22.21+ or 24+, with npm. Put it on PATH, or install micromamba, which can fetch it."
    fi
    if ! cmp -s "$wanted" "$folder/installed"; then
        say "installing npm packages"
        mkdir -p "$folder"
        cp "$wanted" "$folder/package.json"
        (cd "$folder" && npm install "${quietly[@]}" --ignore-scripts --no-package-lock >&2)
        [ $# = 0 ] || (cd "$folder" && npm rebuild "${quietly[@]}" "$@" >&2)
        cp "$wanted" "$folder/installed"
    fi
}

# from_pypi NAME REQUIREMENTS: installs programs into an environment of their own, .tools/NAME. Call need_python first.
from_pypi() {
    local folder=$TOOLS/$1 wanted=$2
    if ! cmp -s "$wanted" "$folder/installed" || ! python_will_do "$folder/bin/python"; then
        say "installing Python packages into $folder"
        python -m venv --clear "$folder"
        "$folder/bin/python" -m pip install -qq --disable-pip-version-check --requirement "$wanted" >&2
        cp "$wanted" "$folder/installed"
    fi
}

# Installs a Postgres server and its psql into .tools/postgres. Fails if there is no micromamba.
need_postgres() { [ -x "$TOOLS/postgres/bin/postgres" ] || from_conda_forge postgres postgresql; }

# The SDKs and reference servers that the tests use.
need_node() { from_npm npm "$ROOT/tests/support/package.json"; }

# Puts the real clients first on PATH, each at the version whose limits were measured.
need_clients() {
    local crush=0.46.1
    # These two put their binary in place with an install script.
    from_npm agents "$ROOT/tests/real_clients/package.json" @anthropic-ai/claude-code opencode-ai
    from_npm more-agents "$ROOT/tests/real_clients/more/package.json"
    from_npm bridge "$ROOT/tests/real_clients/bridge/package.json"
    PATH=$TOOLS/agents/node_modules/.bin:$TOOLS/more-agents/node_modules/.bin:$TOOLS/crush/bin:$PATH
    [[ $(crush --version 2>/dev/null) = *"$crush"* ]] || from_conda_forge crush "crush=$crush" ||
        die "this needs crush $crush. Put it on PATH, or install micromamba, which can fetch it."
}

# The database and shell servers in tests/real_servers. Call need_python first.
need_servers() {
    local wanted=$ROOT/tests/real_servers
    need_postgres || die "this needs micromamba, to fetch Postgres."
    from_npm node-servers "$wanted/package.json"
    from_pypi duckdb "$wanted/requirements-duckdb.txt"
    from_pypi servers "$wanted/requirements.txt"
    # It pins one release of pglast, which not every index has. Any of that series will do.
    [ -x "$TOOLS/servers/bin/postgres-mcp" ] ||
        "$TOOLS/servers/bin/python" -m pip install -qq --disable-pip-version-check --no-deps postgres-mcp==0.3.0 >&2
}
