# The pinned build environments. Sourced by ./dev, which sets $root.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/cubind-build

short_digest() { sha256sum <"$1" | cut -c1-12; }

# create_once DIR COMMAND... runs `COMMAND DIR`, unless that has succeeded before.
create_once() {
  [ -e "$1/.complete" ] && return
  mkdir -p "$cache"
  (
    flock 9
    [ -e "$1/.complete" ] && exit
    echo "Creating $1. This happens once, and takes a few minutes." >&2
    rm -rf "$1" # What an interrupted attempt left.
    "${@:2}" "$1" >&2
    touch "$1/.complete"
  ) 9>"$1.lock"
}

# create_conda_environment FILE DIR [FLAG...], where FILE is an environment file or a lock.
create_conda_environment() {
  local tool packages
  # The packages are given as arguments, since the three tools disagree on how to read a file.
  mapfile -t packages < <(sed -nE 's/^ *- *([^ #]+).*/\1/p; t; /^[^ #]+=[^ ]+$/p' "$1")
  # If mamba and conda are shell functions, only the two variables locate the programs.
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    type -P "$tool" >/dev/null || continue
    [[ $tool == *micromamba ]] && export MAMBA_ROOT_PREFIX=$cache/mamba
    "$tool" create -y -q -p "$2" --override-channels -c conda-forge "${@:3}" "${packages[@]}"
    return
  done
  echo "./dev gets its tools from conda-forge: put micromamba, mamba or conda on PATH." >&2
  exit 1
}

# create_python_environment REQUIREMENTS DIR
create_python_environment() {
  "$CONDA_PREFIX/bin/python" -m venv "$2"
  "$2/bin/pip" install -q --no-cache-dir -r "$1"
}

# Prints the folder of the virtual environment for a requirements file.
python_environment() {
  local venv
  venv=$CONDA_PREFIX-python-$(short_digest "$1")
  create_once "$venv" create_python_environment "$1"
  echo "$venv"
}

# Prints the prefix for an environment file or a lock. Each version of the file has one prefix for
# all clones. The prefix is in Bazel's action keys, so clones share the disk cache, and a changed
# lock rebuilds everything.
conda_environment() {
  local prefix
  prefix=$cache/env-$(short_digest "$1")
  create_once "$prefix" create_conda_environment "$1"
  echo "$prefix"
}

use_conda_environment() {
  local prefix
  prefix=$(conda_environment "$root/environment.lock")
  export CONDA_PREFIX=$prefix JAVA_HOME=$prefix/lib/jvm PATH=$prefix/bin:$PATH
}

use_python_environment() {
  local venv
  venv=$(python_environment "$root/requirements.lock")
  PATH=$venv/bin:$PATH
}

# Solves environment.yml and then, with the Python that this gave, requirements.txt.
write_locks() {
  local pins
  pins=$(create_conda_environment environment.yml "$cache/unused" --dry-run --json |
    python tools/lock.py environment.yml)
  echo "$pins" >environment.lock
  use_conda_environment
  pins=$(python -m pip install -q --dry-run --ignore-installed --report - -r requirements.txt |
    python tools/lock.py requirements.txt)
  echo "$pins" >requirements.lock
}
