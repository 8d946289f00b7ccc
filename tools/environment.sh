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

# create_conda_environment FILE DIR
create_conda_environment() {
  local tool packages
  # Given as arguments, since the three tools' versions disagree on how to read the file.
  mapfile -t packages < <(sed -n 's/^ *- *\([^ #]*\).*/\1/p' "$1")
  # Where these are shell functions, only the two variables say where the programs are.
  for tool in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    type -P "$tool" >/dev/null || continue
    [[ $tool == *micromamba ]] && export MAMBA_ROOT_PREFIX=$cache/mamba
    "$tool" create -y -q -p "$2" --override-channels -c conda-forge "${packages[@]}"
    return
  done
  echo "./dev gets its tools from conda-forge: put micromamba, mamba or conda on PATH."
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

# Prints the prefix for an environment file. There is one for each version of the file, shared by
# all clones, so that Bazel's disk cache hits.
conda_environment() {
  local prefix
  prefix=$cache/env-$(short_digest "$1")
  create_once "$prefix" create_conda_environment "$1"
  echo "$prefix"
}

use_conda_environment() {
  local prefix
  prefix=$(conda_environment "$root/environment.yml")
  export CONDA_PREFIX=$prefix JAVA_HOME=$prefix/lib/jvm PATH=$prefix/bin:$PATH
}

use_python_environment() {
  local venv
  venv=$(python_environment "$root/requirements.txt")
  PATH=$venv/bin:$PATH
}
