#!/usr/bin/env bash
# gaspix_abort under gaspi_run, and without a launcher.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"
ranks=(--on-failure=continue -n 3 sh -c 'exec aborter $GASPI_RANK "$@"' sh)
stats=$PWD/.libs/libGPI2-stats.so.0

test_every_phase() {
    local phase
    for phase in before up after reading; do
        run 7 "${ranks[@]}" "$phase" 7
        same "$phase: $(<out), $(<file)" "$phase: last words, unflushed"
        says 'rank 1 on .* aborted the job with status 7'
    done
}

test_statuses() {
    run 0 "${ranks[@]}" up 0
    run 255 "${ranks[@]}" up -1
    run 1 "${ranks[@]}" up 256
}

test_a_child_ends_only_itself() {
    run 0 "${ranks[@]}" child 7
    holds err
}

test_job_of_one() {
    local phase
    for phase in before up after; do
        aborter 1 "$phase" 7 >out 2>err
        same "$phase: $? $(<out)" "$phase: 7 last words"
        holds err
    done
}

is_sanitized || test_trace_shows_it() {
    GASPI_TRACE=$PWD/trace run 7 -n 2 sh -c 'LD_PRELOAD=$0 exec aborter $GASPI_RANK up 7' "$stats"
    grep -aq '"gaspix_abort"' trace/rank-1.* || fail "not traced"
}

run_tests "$@"
