#!/usr/bin/env bash
# What gaspi_run accepts, and what a rank starts with.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

test_help() {
    run 0 --help
    grep -q -- --on-failure out || fail "no options listed"
}

test_bad_options() {
    run 2 --frobnicate -n 1 true
    says "unknown option '--frobnicate'"
    run 2 true
    says "give -n N or -m FILE"
}

test_bad_programs() {
    run 127 -n 3 no-such-program
    says "cannot find 'no-such-program'"
    run 126 -n 3 ./out
    says "cannot run ./out: Permission denied"
    run 127 -n 3 -b ./missing true
    says "cannot run ./missing"
    printf '#!/bin/sh\r\ntrue\r\n' >script
    chmod +x script
    run 127 -n 3 --on-failure=continue ./script
    says "cannot run ./script: .*interpreter"
}

test_unusable_tmpdir() {
    TMPDIR=$PWD/missing run 1 -n 1 true
    says "set TMPDIR"
}

test_arguments_stay_unchanged() {
    run 0 -n 2 printf '<%s>\n' -n '' 'a  b' '$HOME;*'
    holds out '<-n>' '<>' '<a  b>' '<$HOME;*>' '<-n>' '<>' '<a  b>' '<$HOME;*>'
}

test_other_program_for_rank_0() {
    echo 'echo root "$1"' >root
    chmod +x root
    run 0 -n 3 --binary root echo word
    holds out 'root word' word word
}

test_variables() {
    GASPI_RANK=7 FI_PROVIDER=tcp run 0 -n 2 -p sh -c 'echo $GASPI_RANK $GASPI_SOCKET $GASPI_NRANKS \
        $GASPI_MASTER $FI_PROVIDER ${GASPI_SET_NUMA_SOCKET-unset} $(cat "$GASPI_MFILE")'
    local host=$HOSTNAME
    holds out "0 0 2 $host tcp unset $host $host" "1 1 2 $host tcp unset $host $host"
    run 0 -n 1 -N printenv GASPI_SET_NUMA_SOCKET
    holds out 1
}

test_uuids_for_libfabric() {
    unset FI_PSM3_UUID FI_OPX_UUID
    printf '%s\n' localhost other.invalid >hosts
    printf '%s\n' '#!/bin/sh' 'unset FI_OPX_UUID; exec sh -c "$2"' >login
    chmod +x login
    export GASPI_REMOTE_SHELL=$PWD/login
    for _ in 1 2; do
        run 0 -m hosts sh -c 'echo $FI_PSM3_UUID $FI_OPX_UUID'
        uniq out >>uuids
    done
    same "$(wc -l <uuids)" 2
    same "$(uniq uuids | grep -cxE '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12} [0-9a-f]{32}')" 2
    FI_OPX_UUID=1 run 0 -m hosts -x FI_PSM3_UUID=2 sh -c 'echo $FI_OPX_UUID $FI_PSM3_UUID'
    holds out '1 2' '1 2'
}

test_exported_variables() {
    KEPT=old run 0 -n 1 -x 'NEW=a b=c' -x KEPT -x UNSET -x GASPI_RANK=9 \
        sh -c 'echo "$NEW,$KEPT,${UNSET-unset},$GASPI_RANK"'
    holds out 'a b=c,old,unset,0'
}

test_machine_file() {
    # Only addresses stand for other hosts, so that no name server is asked.
    printf '# mine\r\nLocalHost:2\r\n%s\r\n127.0.0.1 slots=2\r\n' "$HOSTNAME" >hosts
    run 0 -m hosts printenv GASPI_NRANKS
    holds out 5 5 5 5 5
    run 2 -m hosts -n 6 true
    says "6 ranks, but hosts has room for 5"
    echo 203.0.113.77 >>hosts
    run 0 -m hosts -n 2 printenv GASPI_NRANKS
    holds out 2 2
    GASPI_REMOTE_SHELL=false run 1 -p -m hosts true
    says "cannot start on 203.0.113.77: the remote shell ended with status 1"
    GASPI_REMOTE_SHELL=no-such-shell run 1 -m hosts true
    says "cannot run no-such-shell.*GASPI_REMOTE_SHELL"
    GASPI_LAUNCH_FAN_OUT=1 run 2 -m hosts true
    says "GASPI_LAUNCH_FAN_OUT.* from 2 to 256"
    echo 'a;b' >hosts
    run 2 -m hosts true
    says "hosts:1: 'a;b' is not a host name"
    run 2 -m missing true
    says "missing: No such file"
    run 2 -m /dev/zero true
    says "at most 32 MiB"
}

test_many_variables_and_arguments() {
    local options
    mapfile -t options < <(seq -f '-xMANY_%g=new' 1 2 3000 && seq -f '-xMANY_%g' 2 4 3000)
    # shellcheck disable=SC2046 # a word for each variable
    export $(seq -f 'MANY_%g=old' 2000)
    run 0 -n 1 "${options[@]}" env
    same "$(grep ^MANY_ out | sort)" "$({ seq -f MANY_%g=new 1 2 3000 && seq -f MANY_%g=old 2 2 2000; } | sort)"
    run 0 -n 1 echo {1..3000}
    holds out "$(seq -s ' ' 3000)"
}

test_signals_are_as_by_default() {
    trap '' USR1 PIPE INT
    run 0 -n 1 grep -E '^Sig(Blk|Ign)' /proc/self/status
    # Of the ignored ones, SIGHUP passes for nohup, and the C library keeps two to itself.
    same $((0x$(sed -n 's/^SigBlk:\t//p' out))) 0
    same $((0x$(sed -n 's/^SigIgn:\t//p' out) & ~0x180000001)) 0
}

test_descriptors_are_the_users() {
    exec 9</dev/null
    local list='for fd in $(seq 0 200); do [ ! -e /proc/$$/fd/$fd ] || [ $fd = "$PMI_FD" ] ||
        printf "$fd "; done; echo'
    # Late ranks start while the server has connections to early ones.
    run 0 -n 24 sh -c "$list; exec rank pmix wireup"
    same "$(sort -u out)" "$(sh -c "$list")"
}

test_more_ranks_than_the_soft_limit() {
    ulimit -Sn 64
    run 0 -n 64 sh -c 'ulimit -Sn; exec rank wireup'
    same "$(uniq -c out | xargs)" "64 64"
}

# Subagents serve them.
test_more_ranks_than_the_hard_limit() {
    ulimit -n 32
    seq 100000 >data
    run 137 -n 40 --tag-output sh -c '[ $GASPI_RANK != 0 ] || cat; seq 30000 >&2
        exec rank wireup 0:records 20:die 0:kill 0:outlive 39:outlive' <data
    same "$(grep -c '^\[0\] ' out) $(tail -n 2 out | xargs)" \
        '100002 [0] 40 records [0] 37 exited, 2 failed'
    same "$(grep -c '^\[[0-9]*\] 30000$' err) $(wc -l <err)" "40 1200001"
    grep -A 1000000 'rank 20 .* signal 9' err | grep -q '^\[20\]' && fail "its last output came late"
    run 3 -n 40 sh -c '[ $GASPI_RANK = 0 ] && exit 3; exec sleep 600'
    says 'rank 0 .* status 3; ending the job'
}

# under_limits OPTION...: the job runs, and its ranks have those limits.
under_limits() {
    local expected
    expected=$(ulimit "$@" && ulimit -Sa && ulimit -Ha)
    (ulimit "$@" && exec timeout -k 5 100 gaspi_run -n 2 bash -c \
        '[ $GASPI_RANK = 1 ] || { ulimit -Sa && ulimit -Ha; }; exec rank wireup wireup 0:records') 2>&1 |
        cat >out
    same "$*: ${PIPESTATUS[0]} $(<out)" "$*: 0 $expected"$'\n2 records'
}

test_resource_limits() {
    under_limits -l 0
    under_limits -S -s 4096
    is_sanitized && return # they need files and memory of their own
    under_limits -f 0
    under_limits -s 64
    under_limits -v 40000
    under_limits -d 12000
    [ "$(ulimit -Hs)" != unlimited ] || under_limits -s 4000000 -v 500000
}

test_binding() {
    local show=(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status) all last
    all=$("${show[@]}")
    last=${all##*[,-]}
    run 0 -n 2 "${show[@]}"
    holds out "$all" "$all"
    # Made up, so that each CPU is a core of its own.
    export HWLOC_SYNTHETIC="numa:1 core:$((last + 1)) pu:1" HWLOC_THISSYSTEM=1
    run 0 -n 1 --bind-to core "${show[@]}"
    holds out "${all%%[,-]*}"
    run 0 -n 1 --bind-to numa "${show[@]}"
    holds out "$all"
    taskset -pc "$last" "$BASHPID" >/dev/null
    run 0 -n 2 --bind-to core "${show[@]}"
    holds out "$last" "$last"
}

test_debugger_prompts() {
    mkdir bin
    printf '#!/bin/sh\nprintf "%%s (gdb) " "$*"; read -r line; echo "$line"\n' >bin/gdb
    chmod +x bin/gdb
    echo true >program
    chmod +x program
    { eventually grep -q '(gdb) $' out && echo quit; } |
        PATH=$PWD/bin:$PATH run 0 -n 2 -d ./program word || exit
    holds out '--args ./program word (gdb) quit'
}

run_tests "$@"
