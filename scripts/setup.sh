# shellcheck shell=bash
# What scripts/start and scripts/test share: finding Rust, and installing from apt as root or through sudo.

is_confirmed=false

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Succeeds if the person agrees, or has passed --yes.
confirm() {
  local answer
  if "$is_confirmed"; then
    return 0
  fi
  if [ ! -t 0 ]; then
    echo "There is no terminal to ask on. Run this again with --yes to go ahead." >&2
    return 1
  fi
  read -r -p "$1 [y/N] " answer || return 1
  [[ $answer == [yY] || $answer == [yY][eE][sS] ]]
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "this needs root, and there is no sudo. As root, run: $*"
  fi
}

require_cargo() {
  # A shell that was open while rustup ran does not have its folder on the PATH yet.
  if ! command -v cargo >/dev/null; then
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  fi
  if command -v cargo >/dev/null; then
    return 0
  fi
  if [ -n "${SUDO_USER:-}" ]; then
    fail "root has no cargo. Run this without sudo; it calls sudo where it has to."
  fi
  fail "cargo is not on the PATH. Install Rust from https://rustup.rs, and run this again."
}

# A package that was removed still has a status, so dpkg's exit status alone does not tell.
is_installed() {
  dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

install_packages() {
  command -v apt-get >/dev/null || fail "there is no apt-get here. Install these another way: $*"
  if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    fail "there is no sudo. As root, run: apt-get update && apt-get install $*"
  fi
  # One source that is down should not stop packages that come from the others.
  as_root apt-get update -qq >&2 || echo "apt-get update failed; trying with the lists that there are." >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >&2 </dev/null
}

# Since 24.04, Ubuntu lets a program use user namespaces only if an AppArmor profile says so.
allow_bubblewrap() {
  local profile=/etc/apparmor.d/ws-bwrap
  if ! grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
    return 0
  fi
  if bwrap --unshare-user --ro-bind / / true 2>/dev/null || [ ! -d /etc/apparmor.d ]; then
    return 0
  fi
  echo "AppArmor keeps bubblewrap from making the sandbox. $profile would let it use user namespaces." >&2
  if ! confirm "Add that profile?"; then
    echo "Going on without it, so the sandbox will not start." >&2
    return 0
  fi
  sed "s|/usr/bin/bwrap|$(command -v bwrap)|" "$(dirname "${BASH_SOURCE[0]}")/../apparmor/ws-bwrap" |
    as_root tee "$profile" >/dev/null
  as_root apparmor_parser --replace "$profile"
}
