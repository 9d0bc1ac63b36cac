#!/usr/bin/env bash
# Signals that are for the ranks.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

# start OPTION...: two ranks in a process group of their own
start() {
    setsid gaspi_run -n 2 "$@" sh -c "$(counts_signals USR1 USR2 TERM)" >out 2>err &
    job=$!
    eventually has_lines ready 2
}

# A second copy would have come by then.
finish() {
    sleep 0.5
    touch "done"
    wait "$job"
    same $? 0
    holds err
}

test_each_signal_arrives_once_whichever_way_it_is_sent() {
    start
    local worker count=0 targets
    worker=$(head -n 1 ready)
    for targets in $job -$job $job $job -$job "$job $worker"; do
        # shellcheck disable=SC2086 # a list
        kill -USR2 -- $targets
        eventually has_lines out $((count += 2))
        sleep 0.5
    done
    finish
    same "$(uniq -c out | xargs)" "$count USR2"
}

test_others_on_request() {
    start --forward-signals usr1,SIGTERM
    kill -USR1 "$job"
    kill -TERM "$job"
    eventually has_lines out 4
    finish
    holds out USR1 USR1 TERM TERM
}

test_with_subagents() {
    ulimit -n 28
    gaspi_run -n 8 sh -c "$(counts_signals USR2)" >out 2>err &
    job=$!
    eventually has_lines ready 8
    kill -USR2 "$job"
    eventually has_lines out 8
    finish
    same "$(wc -l <out)" 8
}

test_the_program_gets_it_and_not_its_script() {
    gaspi_run -n 1 sh -c 'rank join host pause; echo $?' >out 2>err &
    eventually has_lines out 1
    kill -USR2 $!
    wait $!
    same $? 0
    same "$(tail -n 1 out)" $((128 + $(kill -l USR2)))
}

test_grace_lets_ranks_save_their_state() {
    gaspi_run -n 2 --grace 60 sh -c 'trap "sleep 3; echo saved; exit" TERM; echo >>ready
        while :; do sleep 0.02; done 2>/dev/null' >out 2>err &
    eventually has_lines ready 2
    kill -TERM $!
    wait $!
    same $? 143
    holds out saved saved
}

test_a_job_that_loses_its_reaper_ends_even_if_sigterm_is_forwarded() {
    start --forward-signals TERM
    kill -KILL "$(sed -n 's/^PPid:\t//p' "/proc/$(head -n 1 ready)/status")"
    wait "$job"
    eventually all_gone ready
}

run_tests "$@"
