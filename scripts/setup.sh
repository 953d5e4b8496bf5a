# shellcheck shell=bash
# Installs what the other scripts need, if it is missing. They source this file.

# install_package NAME...: from the system's package manager.
install_package() {
  local sudo=() name
  ((EUID == 0)) || sudo=(sudo)
  echo "installing $*" >&2
  if command -v apt-get >/dev/null; then
    [[ -n ${apt_updated-} ]] || ${sudo[@]+"${sudo[@]}"} apt-get update -qq
    apt_updated=1
    ${sudo[@]+"${sudo[@]}"} env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null || return
    for name; do
      if [[ -d /run/systemd/system && $name =~ ^(etcd-server|prometheus.*|monit)$ ]]; then
        # Debian starts what it installs. The tests start their own, on loopback.
        ${sudo[@]+"${sudo[@]}"} systemctl disable --now "${name%-server}"
      fi
    done
  elif command -v dnf >/dev/null; then
    ${sudo[@]+"${sudo[@]}"} dnf install -y -q "$@"
  elif command -v brew >/dev/null; then
    brew install "$@"
  else
    echo "found no apt-get, dnf or brew; please install $* and run this again" >&2
    return 1
  fi
}

# need PROGRAM [PACKAGE]
need() {
  command -v "$1" >/dev/null || install_package "${2:-$1}"
}

# need_at_once PROGRAM[:PACKAGE]...: quicker than one `need` for each, but one unknown package may fail them all.
need_at_once() {
  local wanted missing=()
  for wanted; do
    command -v "${wanted%:*}" >/dev/null || missing+=("${wanted#*:}")
  done
  ((${#missing[@]} == 0)) || install_package "${missing[@]}"
}

tools_dir() {
  mkdir -p "${CARGO_TARGET_DIR:-target}/tools" && cd "${CARGO_TARGET_DIR:-target}/tools" && pwd
}

# need_from_pypi NAME PROGRAM PACKAGE...: into an environment of that name in the build directory.
need_from_pypi() {
  local venv
  venv=$(tools_dir)/$1
  need python3
  if ! "$venv/bin/$2" --version >/dev/null 2>&1; then
    python3 -c 'import ensurepip' 2>/dev/null || install_package python3-venv
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "${@:3}"
  fi
  PATH="$venv/bin:$PATH"
}

need_python_tools() {
  need_from_pypi python mypy ruff==0.17.8 mypy==2.5.0
}

# install_from_conda PREFIX PACKAGE...: from conda-forge. It fails where there is no conda.
install_from_conda() {
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return
  echo "installing ${*:2}" >&2
  "$conda" create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# need_from_conda PROGRAM: from conda-forge into the build directory, or else from the system's package manager.
need_from_conda() {
  local prefix
  prefix=$(tools_dir)/$1
  command -v "$1" >/dev/null && return
  [[ -x $prefix/bin/$1 ]] || install_from_conda "$prefix" "$1" || true
  if [[ -x $prefix/bin/$1 ]]; then PATH="$PATH:$prefix/bin"; else need "$1"; fi
}

need_rust() {
  command -v cc >/dev/null || { install_package gcc && install_package libc6-dev; }
  command -v cargo >/dev/null || PATH="${CARGO_HOME:-$HOME/.cargo}/bin:$PATH"
  if ! command -v cargo >/dev/null; then
    need curl
    echo "installing Rust with rustup" >&2
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --no-modify-path
  fi
}

# What builds for a Mac on Linux: a Rust that has its standard library, and zig as the C compiler and linker.
need_macos_tools() {
  local target=aarch64-apple-darwin prefix
  prefix=$(tools_dir)/rust-macos
  need_rust
  if [[ ! -d $(rustc --print sysroot)/lib/rustlib/$target ]]; then
    # A standard library works only with the compiler that built it, so conda-forge supplies both.
    if [[ -d $prefix/lib/rustlib/$target ]] || install_from_conda "$prefix" 'rust>=1.95' "rust-std-$target"; then
      PATH="$prefix/bin:$PATH"
    else
      rustup target add "$target"
    fi
  fi
  need_from_pypi zig cargo-zigbuild cargo-zigbuild==0.24.1 ziglang==0.15.2
}
