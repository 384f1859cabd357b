#!/bin/sh
# Installs or updates ws from a release, on Linux or macOS. Whatever is running goes on.
# All the work starts on the last line, so a download of this script that is cut short does nothing.
set -eu

# packaging/finish fills this in with the address that a release is published at.
published_at=''

usage() {
  cat <<'END'
Usage: sh install.sh [--from FOLDER|URL] [--prefix FOLDER]

  --from    Where SHA256SUMS and the archive are. The default is the release that this
            script was published with, or else the folder that it is in
  --prefix  Where bin/ws and share/ go. The default is ~/.local
END
}

fail() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null 2>&1
}

read_arguments() {
  from=$published_at
  prefix=${HOME:+$HOME/.local}
  while [ $# -gt 0 ]; do
    case $1 in
      --from=*) from=${1#*=} ;;
      --prefix=*) prefix=${1#*=} ;;
      --from | --prefix)
        [ $# -gt 1 ] || fail "$1 needs a value."
        if [ "$1" = --from ]; then from=$2; else prefix=$2; fi
        shift
        ;;
      -h | --help) usage && exit ;;
      *) fail "there is no option $1. The options are --from and --prefix." ;;
    esac
    shift
  done
  if [ -z "$from" ]; then
    [ -f "$0" ] || fail "say where the release is, with --from FOLDER or --from URL."
    from=$(dirname "$0")
  fi
  from=${from%/}
  case $prefix in
    '') fail "say where ws goes, with --prefix FOLDER." ;;
    # A shell leaves the tilde of --prefix=~/x as it is.
    \~ | \~/*) prefix=$HOME${prefix#\~} ;;
    /*) ;;
    *) prefix=$PWD/$prefix ;;
  esac
  prefix=${prefix%/}
}

find_platform() {
  system=$(uname -s)
  processor=$(uname -m)
  # A shell under Rosetta says that it is on Intel.
  if [ "$system" = Darwin ] && [ "$(sysctl -n hw.optional.arm64 2>/dev/null)" = 1 ]; then
    processor=arm64
  fi
  case $system/$processor in
    Linux/x86_64) platform=x86_64-unknown-linux-gnu ;;
    Linux/aarch64 | Linux/arm64) platform=aarch64-unknown-linux-gnu ;;
    Darwin/x86_64) platform=x86_64-apple-darwin ;;
    Darwin/arm64) platform=aarch64-apple-darwin ;;
    MINGW* | MSYS* | CYGWIN*) fail "on Windows, run install.ps1 in PowerShell." ;;
    *) fail "there is no release for $system on $processor, only for Linux and macOS on x86-64 and 64-bit Arm." ;;
  esac
}

# download URL FILE
download() {
  if has curl; then
    # What was asked for over HTTPS is never taken from plain HTTP.
    curl --fail --silent --show-error --location --globoff --proto-redir "=https,${1%%:*}" --output "$2" "$1"
  elif has wget; then
    wget -q -O "$2" "$1"
  else
    fail "this needs curl or wget. Or download the archive and SHA256SUMS yourself, and pass their folder to --from."
  fi
}

# Brings one file of the release into the scratch folder.
fetch() {
  case $from in
    https://* | http://*)
      download "$from/$1" "$scratch/$1" || fail "the download of $from/$1 failed or was cut short. Nothing was changed."
      ;;
    *)
      [ -f "$from/$1" ] || fail "there is no $1 in $from. Pass a release's folder or URL to --from."
      cat <"$from/$1" >"$scratch/$1"
      ;;
  esac
}

# SHA256SUMS is also the list of a release's files, so it tells the version.
find_archive() {
  line="^([0-9A-Fa-f]{64}) [ *](ws-[0-9][0-9A-Za-z.+-]*-$platform\\.tar\\.gz)\$"
  tr -d '\r' <"$scratch/SHA256SUMS" | LC_ALL=C sed -n -E "s/$line/\\1 \\2/p" >"$scratch/listed"
  case $(grep -c '' "$scratch/listed") in
    0) fail "$from/SHA256SUMS lists no archive for $platform." ;;
    1) read -r expected archive <"$scratch/listed" ;;
    *) fail "$from/SHA256SUMS lists more than one archive for $platform." ;;
  esac
}

check_archive() {
  if has sha256sum; then
    actual=$(sha256sum <"$scratch/$archive")
  elif has shasum; then
    actual=$(shasum -a 256 <"$scratch/$archive")
  else
    fail "this needs sha256sum or shasum, to check the archive."
  fi
  actual=${actual%% *}
  expected=$(echo "$expected" | tr A-F a-f)
  if [ "$actual" != "$expected" ]; then
    fail "$archive does not match its checksum, so it is damaged or incomplete. Nothing was changed.
  expected $expected
  found    $actual"
  fi
}

check_destination() {
  if ! mkdir -p "$prefix/bin" "$prefix/share" 2>/dev/null || [ ! -w "$prefix/bin" ] || [ ! -w "$prefix/share" ]; then
    fail "cannot write to $prefix. Choose another --prefix, or run this with sudo."
  fi
  is_update=false
  [ -e "$prefix/bin/ws" ] || return 0
  is_update=true
  if [ -f "$prefix/bin/ws" ] && [ -d "$prefix/share/doc/ws" ]; then
    return 0
  fi
  case $("$prefix/bin/ws" --version 2>/dev/null </dev/null) in
    'ws '[0-9]*) ;;
    *) fail "$prefix/bin/ws is another program. Move it aside, or choose another --prefix." ;;
  esac
}

# The new program is written beside the old one and then renamed over it. So at every moment there is a whole ws, and
# processes of the old one keep their file.
install_files() {
  tar -xzf "$scratch/$archive" -C "$scratch" || fail "$archive could not be unpacked. Nothing was changed."
  unpacked=$scratch/${archive%.tar.gz}
  draft=$prefix/bin/.ws.$$
  cp "$unpacked/bin/ws" "$draft" || fail "ws could not be copied to $prefix/bin. Nothing was changed."
  version=$("$draft" --version </dev/null) ||
    fail "the new ws does not start here. On Linux it needs glibc 2.17 or later. Nothing was changed."
  rm -rf "$prefix/share/doc/ws"
  # One file at a time, since a folder here may be a link, which `cp -R` would refuse.
  (cd "$unpacked" && find share -type f) | while IFS= read -r file; do
    mkdir -p "$prefix/${file%/*}" && cp -f "$unpacked/$file" "$prefix/$file" || exit 1
  done || fail "the manual could not be copied to $prefix/share, so $prefix/bin/ws was left as it was."
  mv -f "$draft" "$prefix/bin/ws"
}

report() {
  printf 'Installed %s as %s\n' "$version" "$prefix/bin/ws"
  first=$(command -v ws || true)
  if [ -z "$first" ]; then
    printf '%s\n' "Add $prefix/bin to your PATH, in your shell's profile."
  elif ! cmp -s "$first" "$prefix/bin/ws"; then
    printf '%s\n' "Your PATH finds $first first. Remove that one, or put $prefix/bin before it."
  fi
  if [ "$system" = Linux ] && ! has bwrap; then
    echo "The sandbox needs the package bubblewrap, which is not installed."
  fi
  if "$is_update"; then
    echo "Run 'ws server restart' to move a running server to this version. Terminals and turns go on."
  else
    echo "Run 'ws' in a project to start, or 'ws doctor' to check this machine."
  fi
}

main() {
  read_arguments "$@"
  find_platform
  umask 022
  draft=''
  scratch=$(mktemp -d "${TMPDIR:-/tmp}/ws-install.XXXXXX")
  trap 'rm -rf "$scratch" ${draft:+"$draft"}' EXIT
  trap 'exit 1' HUP INT TERM

  fetch SHA256SUMS
  find_archive
  fetch "$archive"
  check_archive
  check_destination
  install_files
  report
}

{ main "$@"; }
