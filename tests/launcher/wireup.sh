#!/usr/bin/env bash
# The library's bootstrap with gaspi_run's agent.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"
heat=$PWD/examples/heat

test_no_launcher() {
    local variables
    for variables in '' SLURM_JOB_ID=1\ SLURM_NTASKS=8 SLURM_STEP_ID=0\ SLURM_STEP_NUM_TASKS=1; do
        # shellcheck disable=SC2086 # one word for each
        env -u PMIX_NAMESPACE $variables rank wireup records wireup records host >out 2>err
        same $? 0
        holds out '1 records'{,} "$HOSTNAME"
        holds err
    done
    "$heat" 61 40 >out 2>err
    grep -q 'matches the serial run' out || fail "another checksum"
}

test_one_of_several_tasks_is_no_job_of_one() {
    local variables
    for variables in SLURM_STEP_ID=0\ SLURM_STEP_NUM_TASKS={2,10} PMI_RANK=0\ PMI_SIZE=2 PMIX_RANK=0 \
        OMPI_COMM_WORLD_RANK=0\ OMPI_COMM_WORLD_SIZE=2 FLUX_TASK_RANK=0\ FLUX_JOB_SIZE=2 \
        PALS_RANKID=0 PMI_FD=0\ PMI_RANK=0\ PMI_SIZE=2; do
        # shellcheck disable=SC2086 # one word for each
        env -u PMIX_NAMESPACE $variables rank join 2>err
        same "$variables: $?" "$variables: 3"
        says gaspi_run
    done
}

test_records_of_each_round() {
    run 0 -n 4 rank wireup records wireup wireup records
    same "$(uniq -c out | xargs)" "8 4 records"
    holds err
}

test_programs_in_turn() {
    run 0 -n 3 sh -c 'rank wireup records && rank wireup records'
    same "$(uniq -c out | xargs)" "6 3 records"
}

# Beside a rank that lives, even without the marker that its descendants carry.
test_a_second_process_is_refused() {
    run 0 -n 1 sh -c 'mkfifo hold; rank join layout stop >hold & read -r _ <hold
        rank join; echo $?; kill -KILL $!'
    holds out 3
    says "another process is rank 0"
}

test_a_rank_starts_a_job_of_its_own() {
    run 0 -n 2 rank wireup 1:job wireup records
    holds out '3 records'{,,} '2 records'{,}
    holds err
}

test_host_name() {
    run 0 -n 2 rank join 0:host
    holds out "$HOSTNAME"
}

test_program_keeps_its_signals_and_descriptors() {
    run 0 -n 2 rank polite
}

test_end_before_init() {
    run 137 -n 4 rank 1:die 2:leave wireup 0:ends 3:wireup 0:wireup records
    holds out '1 exited, 1 failed' '2 records' '2 records'
    says "rank 1 .* signal 9"
}

test_end_during_init() {
    run 137 -n 4 rank join 1:die 2:publish 2:die 3:publish 3:leave wireup records outlive
    holds out '3 records' '1 exited, 2 failed'
}

test_end_between_rounds() {
    run 137 -n 3 rank wireup 1:die 2:leave wireup records ends
    holds out '1 records' '1 exited, 1 failed'
}

# The agent and its PMIx server are held up until the rank has connected to them and died.
test_death_while_connecting() {
    MALLOC_PERTURB_=165 run 3 -n 3 sh -c 'if [ $GASPI_RANK = 1 ]; then
            kill -STOP $PPID; rank join & one=$!; rank pmix & sleep 0.3; kill -KILL $one $!; wait
            kill -CONT $PPID
            touch done; exit 3
        fi
        until [ -e done ]; do sleep 0.02; done; exec rank pmix wireup records'
    holds out '2 records' '2 records'
    says "rank 1 .* status 3"
}

test_exit_for_a_kill_is_no_failure() {
    run 0 -n 2 --on-failure=abort rank wireup 0:exit_for_kill outlive
    holds out '0 exited, 1 failed'
    holds err
}

test_kill_of_last_resort_is_no_failure() {
    run 0 -n 2 --on-failure=abort rank wireup 0:kill outlive
    holds out '0 exited, 1 failed'
    holds err
}

# Sanitizers cannot run without memory.
is_sanitized || test_without_memory_and_descriptors() {
    ulimit -n 256
    run 0 -n 3 --on-failure=abort rank wireup exhaust 0:records 0:host 1:exit_for_kill 0:kill outlive
    holds out '3 records' "$HOSTNAME" '0 exited, 2 failed'
    holds err
}

test_records_for_a_rank_without_a_free_descriptor() {
    run 0 -n 2 sh -c 'ulimit -n 64; exec rank join 1:descriptors wireup records'
    holds out '2 records'{,}
}

test_what_a_rank_knows_of_its_launcher() {
    run 0 -n 1 sh -c 'echo $PPID >worker; sh -c "rank join launcher; :"; :'
    holds out "outlives ranks, launched by $(<worker)"
    run 0 -n 1 --on-failure=abort sh -c 'echo $PPID >worker; exec rank join launcher'
    holds out "ends with its ranks, launched by $(<worker)"
}

test_abort() {
    run 7 -n 3 --on-failure=continue rank wireup 1:abort outlive
    says "rank 1 .* aborted the job with status 7: on purpose"
}

test_server_is_on_loopback_and_outlasts_silence() {
    run 7 -n 1 bash -c 'port=${PMIX_SERVER_URI3##*:}
        grep -c "^ *[0-9]*: 0100007F:$(printf %04X "$port") 00000000:0000 0A" /proc/net/tcp
        exec 7<>"/dev/tcp/127.0.0.1/$port" 8<>"/dev/tcp/127.0.0.1/$port"
        rank abort'
    holds out 1
}

run_tests "$@"
