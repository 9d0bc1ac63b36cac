#!/usr/bin/env bash
# MPICH's launcher with our client, its programs with our launcher, and both libraries in a process.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/../launcher/harness.sh"
# shellcheck source=tests/pmi/with_mpich.sh
. "$(dirname "$0")/with_mpich.sh"

has_mpiexec || { echo "MPICH is not installed" && exit 77; }
PATH=$PWD/examples:$PATH
parent=$PWD/tests/hosted/parent

under_mpiexec() {
    timeout -k 5 100 "$mpiexec" "$@" >out 2>err
}

test_client_under_mpiexec() {
    under_mpiexec -n 3 rank polite records wireup records
    same $? 0
    same "$(uniq -c out | xargs)" "6 3 records"
    under_mpiexec -n 4 heat 61 40
    same $? 0
    grep -q 'matches the serial run' out || fail "another checksum"
    holds err
}

test_a_program_that_a_rank_starts_is_no_rank() {
    under_mpiexec -n 2 "$parent" 12121
    same $? 0
    holds err
}

test_mpiexec_with_a_port_is_refused() {
    under_mpiexec -pmi-port -n 2 heat 61 40 && fail "it has run"
    grep -q 'PMI_PORT is set.*gaspi_run -n' err || fail "no remedy"
}

test_abort_under_mpiexec() {
    local phase
    for phase in before up after; do
        under_mpiexec -n 3 sh -c 'exec aborter $PMI_RANK "$0" 7' "$phase"
        same "$phase $? $(<file)" "$phase 7 unflushed"
    done
}

# The wrapper lives on, since MPICH 5 may miss the end of a connection whose process has exited.
test_a_failed_rank_ends_the_job() {
    under_mpiexec -n 3 bash -c 'aborter $PMI_RANK exit 7; exec {PMI_FD}>&-; exec sleep 600'
    case $? in 0 | 124 | 137) fail "the others have not been ended" ;; esac
}

if has_mpich; then
    test_mpi_program_under_gaspi_run() {
        compile_with_mpich tests/launcher/sum.mpi sum
        run 0 -n 3 ./sum
        holds out 3 3 3
        run 5 -n 3 --on-failure=continue ./sum abort
    }

    test_orders_under_mpiexec() {
        in_all_orders "$mpiexec" -n 3
    }

    test_orders_under_gaspi_run() {
        in_all_orders gaspi_run -n 3
    }
fi

run_tests "$@"
