# shellcheck shell=bash
# Runs daemons in namespaces of their own. docker-up.sh and k8s-up.sh set KIND and USAGE, and source it.
set -euo pipefail
die() { echo "$(basename "$0"): $*" >&2; exit 1; }
[ $# -ge 2 ] || die "usage: $USAGE"
[ "$(id -u)" = 0 ] || die "needs root"
CMD=$1 DIR=$(realpath -m "$2") SELF=$(realpath "$0")
[[ $DIR =~ ^[A-Za-z0-9/._-]+$ && ${#DIR} -le 60 ]] || die "DIR must be a plain path of at most 60 characters (it holds unix sockets)"
case $DIR/ in //|/run/*|/var/run/*|/var/lib/*|/var/log/*) die "DIR cannot be / or under /run, /var/lib or /var/log";; esac
NS=$KIND-$(printf %s "$DIR" | sha256sum | cut -c1-8)
PKG=$DIR/$KIND-pkg S=$DIR/$KIND-state   # PKG is a download cache and survives `down`; S does not
ARCHLIB=$(uname -m)-linux-gnu
TOOLPATH=$PKG/conda/bin:$PKG/deb/usr/sbin:$PKG/deb/usr/bin:/usr/sbin:/usr/bin:/sbin:/bin

# Unpack Debian packages, and whichever dependencies the host lacks, without installing them.
fetch_debs() {
  [ -e "$PKG/deb.done" ] && return
  mkdir -p "$PKG/dl" "$PKG/deb"
  local plan
  plan=$(apt-get -s install --no-install-recommends "$@" 2>/dev/null) ||
    { apt-get update -qq; plan=$(apt-get -s install --no-install-recommends "$@"); }
  local names; names=$({ printf '%s\n' "$@"; awk '/^Inst /{print $2}' <<<"$plan"; } | sort -u)
  # shellcheck disable=SC2086
  (cd "$PKG/dl" && { apt-get download -qq $names || { apt-get update -qq && apt-get download -qq $names; }; }) >"$PKG/apt.log" 2>&1 ||
    die "apt-get download failed, see $PKG/apt.log"
  for d in "$PKG"/dl/*.deb; do dpkg -x "$d" "$PKG/deb"; done
  rm -r "$PKG/dl"
  for n in iptables ip6tables; do for s in "" -save -restore; do
    ln -sf xtables-nft-multi "$PKG/deb/usr/sbin/$n$s"
  done; done
  touch "$PKG/deb.done"
}

# A 4 MB root file system: static busybox and bash.
make_rootfs() {
  mkdir -p "$1"/{bin,etc,tmp,root,workspace}; chmod 1777 "$1/tmp"
  cp "$PKG/deb/bin/busybox" "$1/bin/"; cp "$PKG/deb/bin/bash-static" "$1/bin/bash"
  for a in $("$1/bin/busybox" --list); do [ -e "$1/bin/$a" ] || ln -s busybox "$1/bin/$a"; done
  echo 'root:x:0:0:root:/root:/bin/sh' >"$1/etc/passwd"; echo 'root:x:0:' >"$1/etc/group"
}

wait_for() {  # SECONDS WHAT COMMAND...
  local end=$((SECONDS + $1)) what=$2; shift 2
  until "$@" >/dev/null 2>&1; do
    [ $SECONDS -lt $end ] || { tail -n 8 "$S"/log/* >&2; die "timed out waiting for $what; logs are in $S/log; run 'down' to clean up"; }
    sleep 0.1
  done
}

# The daemons get their own net, pid, mount, cgroup, uts and ipc namespaces, in cgroups
# *below* the caller's. They can see no other process, and they all end with their pid 1.
launch() {
  ip netns add "$NS"; ip -n "$NS" link set lo up
  (
    me=$BASHPID
    while IFS=: read -r _ ctl path; do
      case $ctl in ""|name=*) continue;; esac
      parent=/sys/fs/cgroup/$ctl${path%/}; cg=$parent/$NS
      mkdir "$cg"; echo "$cg" >>"$S/cgroups"
      if [ "$ctl" = cpuset ]; then for f in cpus mems; do cat "$parent/cpuset.$f" >"$cg/cpuset.$f"; done; fi
      echo "$me" >"$cg/cgroup.procs"
    done <<<"$(cat /proc/self/cgroup)"
    for fd in /proc/"$me"/fd/*; do fd=${fd##*/}; [ "$fd" -le 2 ] || eval "exec $fd>&-"; done  # hold no caller's lock
    echo "$me" >"$S/pid"
    exec setsid env -i PATH="$TOOLPATH" HOME="$S" ip netns exec "$NS" \
      unshare --pid --fork --kill-child --mount --mount-proc --cgroup --uts --ipc \
      "$PKG/deb/usr/bin/tini-static" -- bash "$SELF" _inside "$DIR"
  ) </dev/null >"$S/log/init" 2>&1 &
}

isolate() {
  [ $PPID = 1 ] && [ "$(cat /proc/1/comm)" = tini-static ] || die "_inside is internal"
  export LD_LIBRARY_PATH=$PKG/deb/usr/lib/$ARCHLIB:$PKG/deb/lib/$ARCHLIB XTABLES_LIBDIR=$PKG/deb/usr/lib/$ARCHLIB/xtables
  hostname "$KIND"
  for d in /run /var/lib /var/log /sys/fs/cgroup; do mount -t tmpfs -o mode=755 tmpfs $d; done
  while IFS=: read -r _ ctl _; do
    case $ctl in ""|name=*) continue;; esac
    mkdir "/sys/fs/cgroup/$ctl"; mount -t cgroup -o "$ctl" cgroup "/sys/fs/cgroup/$ctl"
  done </proc/self/cgroup
  # Host-wide kernel settings are read-only in here.
  for d in kernel vm fs; do mount --bind -o ro /proc/sys/$d /proc/sys/$d; done
  mount --make-rshared /   # a new peer group: nothing propagates back to the host
}

preflight() {
  grep -q '^[0-9]*:memory:' /proc/self/cgroup || die "written and tested for cgroup v1 or hybrid hosts only"
  command -v ip >/dev/null || die "needs iproute2"
  [ ! -e "$S" ] || die "$S exists; run 'down' first"
}

down() {
  local pid init
  if [ -s "$S/pid" ] && pid=$(cat "$S/pid") && grep -qzxF "$DIR" "/proc/$pid/cmdline" 2>/dev/null; then
    init=$(pgrep -P "$pid" || true)
    kill -KILL "${init:-$pid}"
  fi
  if [ -e "$S/cgroups" ]; then
    while read -r cg; do
      for _ in $(seq 200); do
        [ -d "$cg" ] || break
        find "$cg" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.1
      done
      [ ! -d "$cg" ] || die "$cg is still in use"
    done <"$S/cgroups"
  fi
  [ ! -e "/run/netns/$NS" ] || ip netns del "$NS"
  rm -rf --one-file-system "$S" "$DIR/$KIND.env"
}
