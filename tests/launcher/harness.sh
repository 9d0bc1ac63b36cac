# shellcheck shell=bash
# Runs each test_* function of the script that sources this, in a directory of its own.
set -u
export LC_ALL=C
export TSAN_OPTIONS=atexit_sleep_ms=0:${TSAN_OPTIONS-} # else a second for each job
unset GASPI_SET_NUMA_SOCKET GASPI_REMOTE_SHELL GASPI_ON_FAILURE SLURM_JOB_NODELIST PBS_NODEFILE
unset SLURM_CPUS_PER_TASK OMP_PROC_BIND OMP_PLACES KMP_AFFINITY
PATH=$PWD:$PWD/tests/launcher:$PATH # the top of the build tree
launcher_tests=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export launcher_tests

fail() {
    echo "$*"
    tail -n 20 out err | cut -c 1-200
    exit 1
}

skip_test() {
    echo "skipped: $*"
    exit 77
}

# run STATUS ARGUMENTS...: gaspi_run must end with that status. It leaves the files out and err.
run() {
    local expected=$1
    shift
    timeout -k 5 100 gaspi_run "$@" >out 2>err
    same $? "$expected"
}

same() {
    [ "$1" = "$2" ] || fail "line ${BASH_LINENO[-4]}: got '$1', expected '$2'"
}

# holds FILE LINE...: it has exactly these lines, in any order.
holds() {
    local file=$1
    shift
    same "$(sort "$file")" "$(printf '%s\n' "$@" | sort)"
}

# says PATTERN: standard error is one line, which matches.
says() {
    same "$(wc -l <err)" 1
    grep -q -- "$1" err || fail "no '$1' on standard error"
}

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        [ $SECONDS -lt $deadline ] || fail "never true: $*"
        sleep 0.02
    done
}

has_lines() {
    [ -e "$1" ] && [ "$(wc -l <"$1")" -ge "$2" ]
}

is_gone() {
    ! grep -qs '^State:.[^ZX]' "/proc/$1/status"
}

# all_gone FILE: of the processes listed there
all_gone() {
    local process
    while read -r process; do
        is_gone "$process" || return 1
    done <"$1"
}

no_files_left() {
    [ -z "$(ls -A "$TMPDIR")" ]
}

is_sanitized() {
    [[ ${CFLAGS-} == *-fsanitize* ]]
}

# A script may replace this.
set_up() {
    :
}

# reports LINE...: asks $job, if its last report is not so. Times and the middle of lists read N.
reports() {
    tac err | sed '/what the ranks are doing/,$d' | tac |
        sed -E 's/^gaspi_run: +//; s/for [0-9. to]+ s/for N s/; s/(,[0-9]+,[0-9]+)(,[0-9]+){9,}/\1,N/' |
        cmp -s - <(printf '%s\n' "$@") && return
    # Until gaspi_run has blocked the signal, it would die of it.
    has_no_job_directory || kill -USR1 "$job"
    sleep 0.05
    return 1
}

# counts_signals SIGNAL...: a rank's script that prints those it gets, until the file `done` exists
counts_signals() {
    local signal
    for signal; do
        echo "trap 'echo $signal' $signal"
    done
    # shellcheck disable=SC2016 # the rank expands it
    echo 'echo $PPID >>ready; until [ -e done ]; do sleep 0.02; done 2>/dev/null; exit 0'
}

# explains_deadlock OPTION...: for eight ranks
explains_deadlock() {
    gaspi_run "$@" stuck >out 2>err &
    job=$!
    eventually has_lines out 8
    eventually reports \
        'ranks 0-1,3-4: blocked in gaspi_barrier on group 1, for N s; ranks 2,5-6 are not in it' \
        'rank 2: blocked in gaspi_notify_waitsome on segment 3 for notification 17, for N s' \
        'rank 2: blocked in gaspi_passive_receive, for N s' \
        'rank 5: polling gaspi_notify_waitsome on segment 3 for notifications 10 to 14' \
        'rank 6: not waiting in any GASPI call' \
        'rank 7: stopped by a signal'
    kill -KILL "$job"
    wait "$job" 2>/dev/null
    eventually has_no_job_directory
}

has_no_job_directory() {
    ! compgen -G "$TMPDIR/gaspi_run.*" >/dev/null
}

run_one() {
    mkdir -p "$scratch/$1/tmp"
    cd "$scratch/$1" || exit
    export TMPDIR=$PWD/tmp
    touch out err
    set_up
    "$1"
    no_files_left || fail "left behind: $(ls -A "$TMPDIR")"
}

# run_tests [PREFIX]: all, or those whose names go on like that
run_tests() {
    local name began status=0
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    for name in $(compgen -A function "test_${1-}"); do
        began=$SECONDS
        (run_one "$name") </dev/null
        case $? in
        0) echo "ok $name ($((SECONDS - began)) s)" ;;
        77) echo "SKIPPED $name" ;;
        *) echo "FAILED $name" && status=1 ;;
        esac
    done
    exit $status
}
