#!/usr/bin/env bash
# How a job ends, and that nothing is left of it.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

# Each rank leaves a child, and an orphan in a session of its own.
forks='sleep 600 & echo $! >>pids; (setsid sleep 600 & echo $! >>pids); echo $$ >>pids'

start_forking_job() {
    rm -f pids
    "$@" gaspi_run -n 2 sh -c "echo \$PPID >worker; $forks; wait" >out 2>err &
    eventually has_lines pids 6
}

test_root_policy() {
    run 3 -n 3 sh -c '[ $GASPI_RANK = 0 ] && exit 3; exec sleep 600'
    says "^gaspi_run: rank 0 on $HOSTNAME exited with status 3; ending the job"
    run 137 -n 2 rank wireup 1:die outlive
    says "^gaspi_run: rank 1 on $HOSTNAME was killed by signal 9"
    holds out '0 exited, 1 failed'
}

test_abort_policy() {
    run 4 -n 3 --on-failure=abort sh -c '[ $GASPI_RANK = 2 ] && exit 4; exec sleep 600'
    says "rank 2 .* status 4; ending the job"
}

test_continue_policy() {
    run 0 -n 3 --on-failure continue rank wireup 0:die 1:die outlive
    same "$(grep -c 'signal 9' err)" 2
    run 5 -n 2 --on-failure continue sh -c '[ $GASPI_RANK = 0 ] && exit 5; rank wireup outlive'
    holds out '0 exited, 1 failed'
}

test_policy_of_the_site() {
    GASPI_ON_FAILURE=abort run 4 -n 2 sh -c '[ $GASPI_RANK = 1 ] && exit 4; exec sleep 600'
    GASPI_ON_FAILURE=abort run 0 -n 2 --on-failure continue rank wireup 0:die outlive
    GASPI_ON_FAILURE=never run 2 -n 1 true
    says 'root|abort|continue'
}

test_status_of_rank_0() {
    run 0 -n 2 --exit-status=root rank wireup 1:die outlive
    says 'rank 1 .* signal 9'
    run 5 -n 2 --exit-status=root sh -c '[ $GASPI_RANK = 1 ] && exit 4; rank wireup outlive; exit 5'
}

test_ranks_that_fail_while_they_are_killed() {
    run 0 -n 4 survivor kills
    same "$(grep -c ^gaspi_run err)" 0
    run 0 -n 4 --on-failure abort survivor kills
}

# The launcher is held up, and so finds both ranks dead.
test_first_failure_decides() {
    run 4 -n 3 sh -c 'echo $$ >rank$GASPI_RANK; echo >>ranks
        after() { until grep -qs "^State:.Z" "/proc/$(cat rank$1)/status"; do sleep 0.02; done; }
        until [ $(wc -l <ranks) = 3 ]; do sleep 0.02; done
        case $GASPI_RANK in
        1) kill -STOP $PPID; until grep -q "^State:.T" /proc/$PPID/status; do :; done; exit 4 ;;
        0) after 1; exit 3 ;;
        2) after 0; kill -CONT $PPID ;;
        esac'
}

test_signals() {
    ulimit -c 0
    local signal
    for signal in INT TERM QUIT; do
        rm -f ready
        gaspi_run -n 2 sh -c "trap 'echo $signal; exit 1' $signal; echo >>ready
            while :; do sleep 0.05; done 2>/dev/null" >out 2>err &
        eventually has_lines ready 2
        kill -"$signal" $!
        wait $!
        same $? $((128 + $(kill -l "$signal")))
        holds out "$signal" "$signal"
        holds err
    done
}

test_signal_to_the_whole_group_is_no_failure() {
    start_forking_job setsid
    kill -TERM -- -$!
    wait $!
    same $? 143
    holds err
    all_gone pids || fail "survivors"
}

test_rank_that_ignores_the_signal() {
    start_forking_job sh -c 'exec "$1" "$2" "$3" "$4" "$5" "trap \"\" TERM; $6"' -
    kill -TERM $!
    wait $!
    same $? 143
    all_gone pids || fail "survivors"
}

test_leftovers_of_a_good_job() {
    run 0 -n 2 sh -c "$forks"
    same "$(wc -l <pids)" 6
    all_gone pids || fail "survivors"
}

test_sigkill_leaves_nothing() {
    local victim worker reaper
    for victim in front group worker reaper; do
        start_forking_job setsid
        disown
        worker=$(<worker)
        reaper=$(sed -n 's/^PPid:\t//p' "/proc/$worker/status")
        printf '%s\n' $! "$worker" "$reaper" >>pids
        case $victim in
        front) kill -KILL $! ;;
        group) kill -KILL -- -$! ;;
        worker) kill -KILL "$worker" ;;
        reaper) kill -KILL "$reaper" ;;
        esac
        eventually all_gone pids
        no_files_left || fail "files are left after killing the $victim"
    done
}

test_inherited_children_are_spared() {
    sh -c 'sleep 600 & echo $! >unrelated; exec gaspi_run -n 2 false' 2>err
    is_gone "$(<unrelated)" && fail "a process that is not the job's was ended"
    kill "$(<unrelated)"
}

run_tests "$@"
