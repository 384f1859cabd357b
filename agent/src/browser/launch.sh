# shellcheck shell=sh
# Becomes the first of the browsers in $WS_BROWSERS that is installed, with the DevTools pipe on the standard streams.
# Before that it sends two messages of its own: the proxy that commands here use, and the exceptions to it.

IFS='
'
browser=
# The lines are split, and their patterns expanded, on purpose.
for name in $WS_BROWSERS; do
  browser=$(command -v "$name") && break
done
[ -n "$browser" ] || exit 127

profile=${WS_BROWSER_FOLDER:-${TMPDIR:-/tmp}}/$WS_BROWSER_NAME
rm -rf "$profile"
(umask 077 && mkdir -p "$profile") || exit
export XDG_CONFIG_HOME="$profile/config" XDG_CACHE_HOME="$profile/cache" XDG_DATA_HOME="$profile/data"
[ -w "${HOME:-/nowhere}" ] || export HOME="$profile"
# Chromium refuses to use its own sandbox as root.
[ "$(id -u)" != 0 ] || set -- --no-sandbox "$@"

printf '%s\0' "${https_proxy:-${HTTPS_PROXY:-${http_proxy:-${HTTP_PROXY:-${all_proxy:-${ALL_PROXY:-}}}}}}" \
  "${no_proxy:-${NO_PROXY:-}}"
exec "$browser" --user-data-dir="$profile" "$@" 3<&0 4>&1 </dev/null >&2
