# One request to an Orchard Env's sandbox, in bash. Its arguments are variables named __og_*.
#
# The request may arrive twice, so it takes a lock and stores its answer. An answer is a row of
# `name:value;` fields, each a number or base64, between two copies of $__og_token.

exec 2>/dev/null </dev/null 9<> <(:)
export -n "${!__og_@}"
trap '' HUP INT QUIT TERM  # `pkill bash` should end the command alone

__og_pause() { read -rt "$1" -u 9; }

# Prints a script that brings back the exported variables and the directory.
__og_save='{ export -p; cd .; printf "__og_old=\$OLDPWD; cd -- %q || cd -P .; OLDPWD=\$__og_old\n" "$PWD"; }'

# The command's own shell, on one line so that error messages count lines as in a plain one.
__og_shell='__og_out=$1 __og_command=$(</dev/fd/4); shift; { eval "$(</dev/fd/3)"; } 2>/dev/null; exec 3<&- 4<&-; '
__og_shell+='__og_end() { set +aeux; [ -z "$__og_out" ] || { printf S; '$__og_save'; printf "\0"; } >|"$__og_out"; __og_out=; }; '
__og_shell+='trap "{ __og_end; } 2>/dev/null" EXIT; eval "$__og_command"; { __og_status=$?; __og_end; exit $__og_status; } 2>/dev/null'

__og_start() {
    local name
    for name in base64 cat dd head rm tail tee wc; do
        command -v $name >/dev/null || { printf 'missing:%s;' $name; return; }
    done
    eval "mkdir -p -- $__og_folders" && cd -- "$__og_workdir" || { printf status:1\;; return; }
    unset OLDPWD
    export LANG=${LANG:-C.UTF-8} TZ=UTC
    printf 'status:0;now:%(%s)T;state:%s;' -1 "$(eval "$__og_save" | base64)"
}

# Sets the state, parent and start time of process $1.
__og_stat() {
    local line=
    IFS= read -rd '' line <"/proc/$1/stat"
    [ -n "$line" ] || return 1
    set -- ${line##*) }
    __og_letter=$1 __og_parent=$2 __og_born=${20}
}

# Whether process $1 descends from the command's waiter, or from an orphan that is younger than it.
__og_is_new() {
    local top=$1
    __og_stat "$1" && [ "$__og_letter" != Z ] || return 1
    while ((__og_parent != 1 && __og_parent != BASHPID)); do top=$__og_parent; __og_stat $top || return 1; done
    ((__og_born > __og_since || (__og_born == __og_since && top >= __og_waiter)))
}

# Uses builtins alone, since a fork bomb may hold every process slot.
__og_kill() {
    local round path found=1
    kill -s KILL -- "-$1"
    for ((round = 0; found && round < 50; round++)); do
        found=0
        for path in /proc/[0-9]*; do
            __og_is_new "${path#/proc/}" && kill -s KILL "${path#/proc/}" && found=1
        done
    done
}

# Output of any length passes through without touching the disk. `rest` counts what follows the head.
__og_keep_ends() {
    local head=$(dd bs="$__og_head" count=1 iflag=fullblock | base64)
    local rest=$({ { tee /dev/fd/3 | tail -c "$__og_tail" | base64 >&4; } 3>&1 | printf ';rest:%s' "$(wc -c)"; } 4>&1)
    printf 'head:%s;tail:%s;' "$head" "$rest"
}

__og_await_empty() {
    local round
    for ((round = 0; round < 3000; round++)); do read -rt 0 -u 5 || return 0; __og_pause 0.001; done
    return 1  # a background job keeps it full
}

__og_run() {
    local relay group record state= status
    # The command prints to a pipe, whose ends are 5 and 6.
    exec 5< <(:)
    exec 8> >(exec 5<&-; __og_keep_ends)
    exec 6>/dev/fd/5
    cat <&5 >&8 6>&- &
    relay=$!
    exec 8>&-

    # The waiter reports on 7: the command's process group, the state if it was saved, and the status.
    exec 7< <(
        out=/proc/$BASHPID/fd/1
        set -m
        (
            printf '%d\0' $BASHPID
            exec >&6 5<&- 6>&- 9<&-
            exec 3< <(printf %s "$__og_state" | base64 -d) 4< <(printf %s "$__og_command")
            trap - HUP INT QUIT TERM
            echo 1000 >/proc/self/oom_score_adj  # so that a lack of memory spares Orchard's agent
            ulimit -c 0; ulimit -f "$__og_blocks"
            cd -- "$__og_workdir" || cd /
            exec -c -a bash "$BASH" --norc -c "$__og_shell" bash "$out" 2>&1
        ) &
        set +m
        wait $!
        printf 'X%d\0' $?
    )
    __og_waiter=$!
    __og_stat $__og_waiter || __og_stat $BASHPID
    __og_since=$__og_born SECONDS=0

    read -rd '' -u 7 group
    LC_ALL=C IFS= read -rd '' -t "$__og_timeout" -u 7 record
    status=$?
    if ((status == 0)) && [[ $record == S* ]]; then
        state=${record#S}
        status=$((${__og_timeout%.*} - SECONDS))
        read -rd '' -t $((status > 0 ? status + 1 : 1)) -u 7 record
        status=$?
    fi
    if ((status == 0)) && [[ $record =~ ^X[0-9]{1,3}$ ]]; then
        printf 'status:%d;state:%s;' "${record#X}" "$(printf %s "$state" | base64)"
    else
        __og_kill "$group"
        ((status > 128)) && printf 'status:124;late:1;' || printf 'status:137;'
    fi

    # Background jobs keep the pipe open. Once the relay has taken the token out of an empty pipe, it
    # has passed on all that came before. The host removes the token.
    __og_await_empty && printf %s "$__og_token" >&6 && __og_await_empty
    kill -s KILL $relay
    wait $relay
    exec 6>&-
    read -rt 0.001 -N 1 -u 5 record
    (($? == 1)) || { cat <&5 >/dev/null 7<&- 9<&- & }  # or their next print would kill them
    return 0
}

# With $__og_offset, the part is left in a file for the host to fetch.
__og_read() {
    local status=0 data=
    if [ -d "$__og_path" ]; then status=201
    elif [ ! -e "$__og_path" ]; then status=202
    elif [ ! -f "$__og_path" ]; then status=203
    elif [ ! -r "$__og_path" ]; then status=204
    elif [ -z "$__og_offset" ]; then
        data=$(set -o pipefail; head -c "$__og_size" <"$__og_path" | base64) || status=1
    else tail -c "+$((__og_offset + 1))" <"$__og_path" | head -c "$__og_size" >"$__og_lock.part" || status=1
    fi
    printf 'status:%d;data:%s;' $status "$data"
}

__og_content() {
    if [ -n "${__og_data+set}" ]; then printf %s "$__og_data" | base64 -d; else cat "$__og_lock.data"; fi
}

__og_write() {
    local status=0
    ulimit -c 0; ulimit -f "$__og_blocks"
    if [ -d "$__og_path" ]; then status=201
    elif [ -e "$__og_path" ] && [ ! -f "$__og_path" ]; then status=203
    elif ! mkdir -p "${__og_path%/*}/" || ! true >>"$__og_path"; then status=204
    elif [ -n "$__og_append" ]; then (__og_content >>"$__og_path") || status=205
    else (__og_content >"$__og_path") || status=205
    fi
    rm -f "$__og_lock.data"
    printf 'status:%d;' $status
}

# The lock is a link that leads somewhere for as long as its owner lives.
__og_lock=$__og_folder/$__og_number
__og_take_lock() { { [ -d "$__og_folder" ] || mkdir -p "$__og_folder"; } && ln -s /proc/$$/stat "$__og_lock"; }

if __og_take_lock; then
    rm -f "$__og_folder/$((__og_number - 1))".*
    for __og_name in $__og_uploaded; do printf -v "__og_$__og_name" %s "$(<"$__og_lock.$__og_name")"; done
    __og_answer=$__og_token$("__og_$__og_action")$__og_token
    [ -L "$__og_lock" ] || __og_take_lock  # the command emptied /tmp
    (printf %s "$__og_answer" >"$__og_lock.answer")
elif [ -L "$__og_lock" ]; then
    while [ -e "$__og_lock" ]; do __og_pause 0.05; done
    __og_answer=$(cat "$__og_lock.answer")
    [[ $__og_answer == "$__og_token"*"$__og_token" ]] || exit 137
else
    echo "$__og_folder cannot be written, or no process can be started"
    exit 1
fi
printf %s "$__og_answer"
