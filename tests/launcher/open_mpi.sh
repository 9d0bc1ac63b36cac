#!/usr/bin/env bash
# Open MPI's launcher with our client, and its programs with our launcher.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

if ! command -v mpicc >/dev/null || ! mpirun --version 2>&1 | grep -q 'Open MPI'; then
    echo "Open MPI is not installed"
    exit 77
fi
# hwloc would otherwise try to connect to X displays.
export HWLOC_COMPONENTS=-gl

test_client_under_mpirun() {
    timeout -k 5 100 mpirun --allow-run-as-root --oversubscribe -n 3 \
        rank polite records wireup records >out 2>err
    same $? 0
    same "$(uniq -c out | xargs)" "6 3 records"
}

under_mpirun() {
    timeout -k 5 100 mpirun --allow-run-as-root --oversubscribe "$@" >out 2>err
}

is_sanitized || test_lookups_without_memory_and_descriptors() {
    ulimit -n 256
    under_mpirun -n 3 --enable-recovery rank wireup exhaust records host die
    holds out '3 records'{,,} "${HOSTNAME%%.*}"{,,}
    rm -rf "${TMPDIR:?}"/* # Open MPI's
}

is_sanitized || test_resource_limits_under_mpirun() {
    local limits
    for limits in '-s 64' '-s 4000000 -v 1000000' '-f 0'; do
        (eval "ulimit $limits") 2>/dev/null || continue
        under_mpirun -n 2 bash -c "ulimit $limits; exec rank wireup records"
        same "$limits: $? $(xargs <out)" "$limits: 0 2 records 2 records"
    done
}

if mpirun --version | grep -q ') 4\.'; then
    test_what_a_rank_knows_of_mpirun() {
        under_mpirun -n 1 sh -c 'echo $PPID >mpirun; rank join launcher; :'
        holds out "ends with its ranks, launched by $(<mpirun)"
        under_mpirun -n 1 --enable-recovery sh -c 'echo $PPID >mpirun; exec rank join launcher'
        holds out "outlives ranks, launched by $(<mpirun)"
    }
fi

parent=$PWD/tests/hosted/parent
test_a_program_that_a_rank_starts_is_no_rank() {
    under_mpirun -n 2 "$parent" 12121
    same $? 0
    holds err
}

test_abort_under_mpirun() {
    local phase
    for phase in before up after; do
        under_mpirun -n 3 sh -c 'exec aborter $PMIX_RANK "$0" 7' "$phase"
        same "$phase $? $(<file)" "$phase 7 unflushed"
    done
    rm -rf "${TMPDIR:?}"/* # Open MPI's
}

member=$PWD/tests/standalone/member

# after_rank_1 STEP STEP_OF_RANK_0: rank 0 finishes its start only after rank 1 has taken its step.
after_rank_1() {
    rm -f go
    timeout -k 5 30 mpirun --allow-run-as-root --oversubscribe --enable-recovery \
        -n 1 "$member" 12121 early hold init "$2" place : -n 1 sh -c '
            until grep -q early out; do sleep 0.01; done
            "$0" 12121 init place "$1" | { read -r _; sleep 0.2; touch go; cat; }' \
        "$member" "$1" >out 2>err
}

test_end_before_the_first_connection() {
    local transport
    for transport in shm tcp; do
        GASPI_TRANSPORT=$transport after_rank_1 die await-death
        grep -qx '1 is dead' out || fail "unnoticed on $transport"
        GASPI_TRANSPORT=$transport after_rank_1 term healthy
        grep -q '^0 of 2' out || fail "leaving was taken for a death on $transport"
    done
    rm -rf "${TMPDIR:?}"/* # Open MPI's
}

test_mpi_program_under_gaspi_run() {
    OMPI_CC=cc mpicc -x c "$launcher_tests/sum.mpi" -o sum || fail "cannot compile"
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader
    run 0 -n 3 ./sum
    holds out 3 3 3
    run 5 -n 3 ./sum abort
}

run_tests "$@"
