# The one process that lives as long as a sandbox: its PID 1, in bash or any POSIX shell.
#
# The host sends one request a line. Commands run in background subshells, so the supervisor is
# always reading: it hears of a timeout at once, and exits when the host goes away.
#
# Replies are marks: the secret $__og_key, the request's number, a letter and a status. Commands
# print to descriptor 1, where D ends one and S may start it. State and files go to descriptor 3, between B and E, and
# F ends a request. A backend may add descriptor 5, for a command's stderr where that is wanted apart.

exec 3>&2 2>/dev/null

__og_nl='
'

# Job control gives each command a process group, and leaves SIGINT as programs expect it.
case ${BASH_VERSION-} in ?*) set -m;; esac

# A signal from inside reaches PID 1 only where it has a handler, so leave it none.
trap '' INT

__og_mark() { printf '%s%08d%s%03d' "$__og_key" "$__og_request" "$1" "${2-0}"; }

__og_save() {
    __og_saved=1
    { __og_mark B; pwd; printf '\0'; export -p; __og_mark E; } >"/proc/$$/fd/3"
}

# bash runs this for a fatal signal too, with a stale status. So unless the command ran to its end,
# X asks the host to poll.
__og_exit() {
    set +eux
    [ -n "$__og_saved" ] || __og_save
    [ -n "$__og_ended" ] || { __og_mark X >"/proc/$$/fd/3"; return; }
    __og_mark F "$1" >"/proc/$$/fd/3"
    __og_mark D "$1" >"/proc/$$/fd/1"
}

# Makes the code that starts $__og_command, with $1 before it. It stays here, since a request is read
# byte by byte. No function wraps the command, so `declare` and error messages are as in a plain shell.
__og_prepare() {
    __og_start="jobs >/dev/null; ( trap - INT QUIT; trap '{ __og_exit \$?; } 2>/dev/null' EXIT;"
    __og_start="$__og_start { echo 1000 >/proc/self/oom_score_adj; $1; "'eval "$__og_state"; } 2>/dev/null;'
    __og_start=$__og_start' eval "$__og_command"; { __og_status=$? __og_ended=1; set +eux;'
    __og_start=$__og_start' [ -n "$__og_saved" ] || __og_save; exit $__og_status; } 2>/dev/null'
    __og_start=$__og_start' ) </dev/null 2>&$__og_stderr 3>&- 5>&- & __og_pid=$!'
}

# Sets the state, parent and start time of process $1.
__og_stat() {
    __og_line=
    while IFS= read -r __og_part; do __og_line=$__og_line$__og_part; done <"/proc/$1/stat"
    [ -n "$__og_line" ] || return 1
    set -- ${__og_line##*) }
    __og_letter=$1 __og_parent=$2 __og_born=${20}
}

# A command that calls exec, is killed or sets its own EXIT trap cannot say that it has ended.
__og_poll() {
    if ! __og_stat "$__og_pid" || [ "$__og_letter" = Z ]; then
        wait "$__og_pid"; __og_status=$?
        __og_mark F "$__og_status" >&3; __og_mark D "$__og_status"
    fi
}

# Whether process $1 descends from the running command, or from an orphan that is younger than it.
__og_is_new() {
    __og_top=$1
    __og_stat "$1" && [ "$__og_letter" != Z ] || return 1
    while [ "$__og_parent" != $$ ]; do __og_top=$__og_parent; __og_stat "$__og_top" || return 1; done
    [ "$__og_born" -gt "$__og_since" ] ||
        { [ "$__og_born" = "$__og_since" ] && [ "$__og_top" -ge "$__og_pid" ]; }
}

# Uses builtins alone, since a fork bomb may hold every process slot.
__og_kill() {
    if __og_stat "$__og_pid"; then
        __og_since=$__og_born __og_rounds=0 __og_found=1 __og_frozen=
        set -- /proc/[0-9]*
        # Only bash makes a group. Without one, a crowd would starve the search, so all stand still for it.
        kill -s KILL -- "-$__og_pid" || [ $# -le 32 ] || { kill -STOP -1; __og_frozen=1; }
        while [ -n "$__og_found" ] && [ $((__og_rounds += 1)) -le 50 ]; do
            __og_found=
            for __og_path in /proc/[0-9]*; do
                __og_is_new "${__og_path#/proc/}" && kill -s KILL "${__og_path#/proc/}" && __og_found=1
            done
        done
        [ -z "$__og_frozen" ] || kill -CONT -1
    fi
    __og_mark F 124 >&3; __og_mark D 124
}

__og_read() {
    if [ -d "$1" ]; then __og_status=201
    elif [ ! -e "$1" ]; then __og_status=202
    elif [ ! -f "$1" ]; then __og_status=203
    elif [ ! -r "$1" ]; then __og_status=204
    else __og_mark B >&3; head -c "$2" <"$1" >&3; __og_status=$?; __og_mark E >&3
    fi
    __og_mark F "$__og_status" >&3
}

# The host sends the bytes only after R, so that no shell has buffered them. What a failed write
# leaves unread lacks the key, and the request loop skips it.
__og_write() {
    if [ -d "$1" ]; then __og_status=201
    elif [ -e "$1" ] && [ ! -f "$1" ]; then __og_status=203
    elif ! { [ -d "$2" ] || mkdir -p "$2"; } || ! true >>"$1"; then __og_status=204
    else __og_mark R >&3; head -c "$3" >"$1" && __og_status=0 || __og_status=205
    fi
    __og_mark F "$__og_status" >&3
}
