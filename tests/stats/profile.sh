#!/usr/bin/env bash
# gaspi_run --profile on one host. cluster/programs.test has it on several.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/../launcher/harness.sh"
build=$PWD
PATH=$build/tests/stats:$PATH

# shows PATTERN...: each is a whole line of the table, in which blanks are squeezed
shows() {
    local pattern
    for pattern; do
        sed -E 's/^gaspi_run: +//; s/ +/ /g' err | grep -qxE -- "$pattern" || fail "no line '$pattern'"
    done
}

shows_the_ring() {
    shows 'profile of 3 ranks, .*' 'gaspi_allreduce 15 .*' 'gaspi_wait 3 .*' 'gaspi_proc_init 3 .*' \
        'gaspi_passive_send 1 .*' 'rank 0, peer 1 100 24 7' 'rank 1, peer 2 200 24 0' \
        'rank 2, peer 0 300 24 0' 'bytes out 1.43 226 131 0 324 2' 'bytes in 1.43 226 131 1 324 0'
}

test_a_program_that_is_not_rebuilt() {
    run 0 -n 3 --profile profiled ring
    shows_the_ring
    shows 'all these calls 32 .*'
    ! grep -E 'farside:|left out|ended' err || fail "more than the table"
    run 0 -n 3 profiled ring
    holds err
}

test_the_setting_with_subagents_and_tcp() {
    ulimit -n 28
    GASPI_PROFILE=on GASPI_TRANSPORT=tcp run 0 -n 3 profiled ring
    shows_the_ring
}

test_many_pairs_are_summed() {
    run 0 -n 6 --profile profiled all
    same "$(grep -A 2 'bytes by peer' err | tail -n 2 | xargs)" \
        'gaspi_run: rank 4, peer 2 8 0 0 gaspi_run: rank 0, peer 0 1 0 0'
    shows 'the other 20 20 0 0'
}

test_a_killed_rank_counts() {
    run 137 -n 3 --profile profiled killed
    shows_the_ring
    shows 'gaspi_proc_term 2 .*' 'rank 1: ended without gaspi_proc_term, .*'
}

test_the_call_in_which_a_job_is_ended_counts() {
    gaspi_run -n 1 --profile profiled blocked >out 2>err &
    job=$!
    eventually has_lines out 1
    eventually is_reported
    kill "$job"
    wait "$job"
    shows 'gaspix_notify_take 1 [0-9.]+% [1-9][0-9]{2,}\.[0-9] .*'
}

# A wait shows only once it has lasted 100 ms.
is_reported() {
    grep -q 'blocked in gaspix_notify_take' err && return
    kill -USR1 "$job"
    return 1
}

test_static_links() {
    run 0 --profile -n 2 profiled ring : -n 1 profiled_static ring
    shows 'profile of 2 ranks, .*' 'rank 2: left out: .* link libGPI2-stats.a in place of libGPI2.a'
    run 0 -n 3 --profile profiled_static_stats ring
    shows_the_ring
}

test_a_job_without_gaspi() {
    is_sanitized && return
    LD_PRELOAD=libm.so.6 run 0 -n 2 --profile sh -c 'echo "$LD_PRELOAD"'
    same "$(sort -u out)" "libm.so.6:$(realpath "$build")/.libs/libGPI2-stats.so.0"
    shows 'there is no profile:' 'ranks 0-1: left out: ended before gaspi_proc_init had succeeded'
}

test_an_installation_with_a_blank() {
    mkdir -p 'a b/.libs'
    cp "$build/gaspi_run" 'a b'
    cp "$build/.libs/libGPI2-stats.so.0" 'a b/.libs'
    PATH="$PWD/a b:$PATH" run 0 -n 3 --profile profiled ring
    shows_the_ring
}

# Posts have a timeout too, but never wait.
test_each_function_with_a_timeout_has_counters() {
    local sources=$launcher_tests/../.. function functions
    functions=$(cat "$sources"/include/GASPI*.h | tr '\n' ' ' |
        grep -oE 'gaspix?_[a-z_]+\([^()]*gaspi_timeout_t[^()]*\);' | sed 's/(.*//' |
        grep -vE '^gaspi_(write.*|read.*|notify|operation_.*)$')
    [[ $functions == *gaspix_lock* ]] || fail "the headers are not understood"
    for function in $functions; do
        grep -q "ROW($function," "$sources/common/launch/blocking_calls.h" || fail "$function has none"
    done
}

run_tests "$@"
