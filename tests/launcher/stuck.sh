#!/usr/bin/env bash
# What gaspi_run says of a job that hangs.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

test_deadlock_on_shm() {
    explains_deadlock -n 8
}

test_deadlock_on_tcp() {
    GASPI_TRANSPORT=tcp explains_deadlock -n 8
}

test_deadlock_with_subagents() {
    ulimit -n 28
    explains_deadlock -n 8
}

# deadlock_of RANKS SCENARIO
deadlock_of() {
    gaspi_run -n "$1" deadlock "$2" >out 2>err &
    job=$!
}

end_job() {
    kill "$job"
    wait "$job"
    same $? 143
}

# ThreadSanitizer has a thread that never comes to rest, so no rank is stuck for certain.
doubt='' starved=('deadlock: every rank that could send what ranks 0-1 await is blocked or has ended')
[[ ${CFLAGS-} != *=thread* ]] || doubt='; a timeout or another thread may yet end that' starved=()

test_notifications_that_are_set_nearby() {
    local waitsome='rank 0: blocked in gaspi_notify_waitsome on segment 0 for notifications 10 to 11'
    local take='rank 1: blocked in gaspix_notify_take on segment 0 for notification 5 to reach 3'
    deadlock_of 3 notifications
    eventually reports "$waitsome, for N s" "$take from 0, for N s" 'rank 2: not waiting in any GASPI call'
    touch go
    eventually reports "$waitsome (set nearby: 8=7, 9=7, 12=7, 15=7), for N s" "$take from 2, for N s" \
        'rank 2: blocked in gaspi_barrier on group 0, for N s; ranks 0-1 are not in it' "${starved[@]}"
    end_job
}

test_an_inbox_without_a_handler() {
    local take='rank 1: blocked in gaspix_notify_take on segment 0 for notification 5 to reach 1 from 0'
    deadlock_of 3 inbox
    eventually reports 'rank 0: blocked in gaspi_wait on queue 0, for room in inbox 7 of rank 1, for N s' \
        "$take, while inbox 7 has messages and no handler, for N s" \
        'rank 2: blocked in gaspi_wait on queue 0, for the handler of inbox 7 of rank 1, for N s'
    end_job
}

test_a_cycle_through_a_collective() {
    deadlock_of 3 barrier
    eventually reports 'ranks 0,2: blocked in gaspi_barrier on group 0, for N s; rank 1 is not in it' \
        'rank 1: blocked in gaspi_passive_send to rank 2, for N s' \
        "cycle: rank 1 in gaspi_passive_send waits for rank 2 in gaspi_barrier, which waits for rank 1$doubt"
    end_job
}

test_the_step_of_a_plan_that_waits() {
    local step='plan 1, whose step 1 waits on segment 0 for notification 4 to reach 3 from 1, for N s'
    deadlock_of 2 plan
    eventually reports "rank 0: blocked in gaspix_plan_wait on $step" \
        "rank 1: blocked in gaspix_notify_take on segment 0 for notification 4 to reach 2 from 1; beside $step" \
        "${starved[@]}"
    end_job
}

test_a_cycle_of_locks() {
    deadlock_of 2 locks
    eventually reports 'rank 0: blocked in gaspix_lock at offset 64 in segment 0 of rank 0, for N s' \
        'rank 1: blocked in gaspix_lock at offset 0 in segment 0 of rank 0, for N s' \
        "cycle: rank 0 in gaspix_lock waits for rank 1 in gaspix_lock, which waits for rank 0$doubt"
    end_job
}

test_a_ring_is_folded() {
    local rank cycle='cycle: rank 0 in gaspi_passive_send waits for'
    for rank in {1..7}; do
        cycle+=" rank $rank in gaspi_passive_send, which waits for"
    done
    deadlock_of 10 ring
    eventually reports 'ranks 0-9: blocked in gaspi_passive_send to rank (r+1)%10, for N s' \
        "$cycle a chain of 2 more, which waits for rank 0$doubt"
    end_job
}

test_an_absent_member_that_is_not_needed_makes_no_cycle() {
    local scenario call
    for scenario in broadcast left_open; do
        call='gaspi_barrier on group 0'
        [ "$scenario" = left_open ] || call='gaspix_broadcast on group 0 from rank 2'
        deadlock_of 3 "$scenario"
        eventually reports "rank 0: blocked in $call, for N s; ranks 1-2 are not in it" \
            'rank 1: blocked in gaspi_passive_send to rank 0, for N s' 'rank 2: not waiting in any GASPI call'
        end_job
    done
}

test_timeout_ends_the_job() {
    run 124 -n 3 --timeout 0.3 sh -c 'exec sleep 600'
    holds err 'gaspi_run: the job has run for 0.3 s, and is ended' \
        'gaspi_run: what the ranks are doing:' 'gaspi_run:   ranks 0-2: not yet in gaspi_proc_init'
}

test_timeout_with_a_reader_that_does_not_read() {
    mkfifo pipe
    exec 3<>pipe
    timeout -s KILL 60 gaspi_run -n 1 --timeout 0.3 yes >pipe 2>err
    same $? 124
}

test_a_job_that_is_in_time() {
    run 0 -n 2 --timeout 1e6 true
    holds err
}

test_a_rank_that_keeps_the_others_in_init() {
    gaspi_run -n 4 sh -c 'case $GASPI_RANK in 1) exec sleep 600 ;; 3) exit ;; esac; exec stuck' 2>err &
    job=$!
    eventually reports 'ranks 0,2: in gaspi_proc_init' 'rank 1: not yet in gaspi_proc_init' 'rank 3: ended'
    kill "$job"
    wait "$job"
    same $? 143
}

test_long_lists_are_cut() {
    gaspi_run -n 300 sh -c '[ $((GASPI_RANK % 2)) = 1 ] || exec sleep 600' 2>err &
    job=$!
    eventually reports 'ranks 0,2,4,N,...: not yet in gaspi_proc_init' 'ranks 1,3,5,N,...: ended'
    kill "$job"
    wait "$job"
    same $? 143
}

# Side by side, as each takes over 10 s. ThreadSanitizer has a thread that never comes to rest.
test_a_failed_job_ends_only_if_it_is_stuck() {
    local mode modes=(timed main_works thread_works)
    [[ ${CFLAGS-} == *=thread* ]] || modes+=(blocks joins)
    for mode in "${modes[@]}"; do
        { gaspi_run --timeout 60 -n 3 survivor "$mode" >"$mode.out" 2>"$mode.err"; echo $? >>statuses; } &
    done
    wait
    same "$(sort -u statuses)" 3
    for mode in "${modes[@]}"; do
        case $mode in
        blocks | joins) grep -q 'ranks 0-1: blocked in gaspi_notify_waitsome' "$mode.err" || fail "$mode: no report" ;;
        *) same "$(wc -l <"$mode.err")" 1 ;;
        esac
    done
    holds main_works.out finished finished
}

test_bad_timeouts() {
    local value
    for value in 0 -1 nan 5s '' 1e10; do
        run 2 --timeout "$value" -n 1 true
        says "--timeout takes a number of seconds above 0, up to a year, not '$value'"
    done
}

run_tests "$@"
