# shellcheck shell=bash disable=SC1090,SC1091
# Read by each bash and zsh that Codex starts. One that runs a tool's command becomes the shim, and any other
# reads the file that it would have read.
if [ -n "${ZSH_VERSION-}" ]; then ws_name=zsh; else ws_name=bash; fi
ws_script=${BASH_EXECUTION_STRING-}${ZSH_EXECUTION_STRING-}
if [ -z "${WS_IN_PANE-}" ] && [ -n "${CODEX_TOOL_CALL_ID-}" ] && [ -n "$ws_script" ] &&
  [ -x "${WS_DOOR-}/$ws_name/$ws_name" ]; then
  ws_option=-c
  if [ "$ws_name" = zsh ]; then
    [[ -o login ]] && ws_option=-lc
  elif shopt -q login_shell; then
    # The profile has been read already, and its functions would be lost.
    for ws_function in $(compgen -A function); do export -f "${ws_function?}"; done
  fi
  WS_SHELL=${BASH-} exec "$WS_DOOR/$ws_name/$ws_name" "$ws_option" "$ws_script"
fi
unset ws_script
if [ "$ws_name" = zsh ]; then
  if [ -n "${WS_ZDOTDIR-}" ]; then ZDOTDIR=$WS_ZDOTDIR; else unset ZDOTDIR; fi
  [ ! -r "${ZDOTDIR:-$HOME}/.zshenv" ] || . "${ZDOTDIR:-$HOME}/.zshenv"
else
  [ ! -r "${WS_BASH_ENV-}" ] || . "$WS_BASH_ENV"
fi
unset ws_name
