# shellcheck shell=sh
# The first process of a container. It runs "$1", stays for that command's background children, and tells the
# keeper, which cannot see in here, what is happening. The reports travel as window titles.

report() { printf '\033]2;ws:%s\007' "$1"; }

is_reading() {
  for process in /proc/[0-9]*; do
    read -r call descriptor _ <"$process/syscall" || continue
    [ "$call" = "$read_call" ] || continue
    case $(readlink "$process/fd/$((descriptor))") in /dev/pts/* | /dev/tty | /dev/console) return 0 ;; esac
  done
  case " $(stty -a </dev/tty) " in *[!a-z]-icanon[!a-z]* | *[!a-z]-echo[!a-z]*) return 0 ;; esac
  return 1
}

survivor() {
  for process in /proc/[0-9]*; do
    read -r pid name state _ <"$process/stat" || continue
    [ "$pid" = 1 ] || [ "$state" = Z ] || return 0
  done
  return 1
}

case $(uname -m) in x86_64) read_call=0 ;; *) read_call=63 ;; esac
(
  trap 'kill $!; wait; exit' TERM
  before=busy
  while :; do
    sleep 0.3 &
    wait $!
    if is_reading; then now=reading; else now=busy; fi
    [ "$now" = "$before" ] || report "$now"
    before=$now
  done
) 2>/dev/null &
watcher=$!

trap : INT QUIT
"$(command -v bash || echo sh)" -c "$1"
status=$?
exec 2>/dev/null
kill "$watcher"
wait "$watcher"

if survivor; then
  report "exit $status $name"
  while survivor; do sleep 0.5; done
fi
exit "$status"
