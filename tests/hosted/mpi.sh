#!/usr/bin/env bash
# MPI and GASPI in one process, under both launchers. Arguments choose tests by their beginning.
# shellcheck disable=SC2317 # the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/../launcher/harness.sh"

if ! command -v mpicc >/dev/null || ! mpirun --version 2>&1 | grep -q 'Open MPI' ||
    [[ ${CFLAGS-} = *-fsanitize* ]]; then
    echo "skipped: needs Open MPI, and a build without sanitizers"
    exit 77
fi
sources=$(cd "$(dirname "$0")/../.." && pwd)
libraries=$PWD/.libs
# hwloc would otherwise try to connect to X displays.
export HWLOC_COMPONENTS=-gl OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

compile() {
    OMPI_CC=cc mpicc -Wall -Wextra -Wconversion -Werror -I"$sources" -I"$sources/include" \
        "$sources/$1" -L"$libraries" -Wl,-rpath,"$libraries" -lGPI2 -o program || fail "cannot compile"
}

# under LAUNCHER TRANSPORT ARGUMENT...: three ranks, which must succeed without complaint
under() {
    local launcher=("$1")
    [ "$1" != mpirun ] || launcher+=(--allow-run-as-root --oversubscribe)
    GASPI_TRANSPORT=$2 timeout -k 5 100 "${launcher[@]}" -n 3 ./program "${@:3}" >out 2>err ||
        fail "failed: $*"
    [ ! -s err ] || fail "complaints: $*"
    [ "$1" != mpirun ] || rm -rf "${TMPDIR:?}"/* # Open MPI's
}

test_example() {
    local launcher round
    compile examples/with_mpi.c
    for launcher in mpirun gaspi_run; do
        for ((round = 0; round < ${GASPI_TEST_ROUNDS:-1}; round++)); do
            under "$launcher" shm
            holds out "GASPI rank 0 is MPI rank 0: got 3, sum 6" \
                "GASPI rank 1 is MPI rank 1: got 1, sum 6" "GASPI rank 2 is MPI rank 2: got 2, sum 6"
        done
        echo "$round in a row under $launcher"
    done
}

# Each launcher sees all four orders, and each order both transports.
test_orders() {
    local start end launcher transports=(shm tcp) turn=0
    compile tests/hosted/mpi_orders.c
    for launcher in mpirun gaspi_run; do
        local starts=(mpi gaspi)
        # There, later versions cannot start second.
        [ "$launcher" != mpirun ] || mpirun --version | grep -q ') 4\.' || starts=(mpi)
        for start in "${starts[@]}"; do
            for end in mpi gaspi; do
                under "$launcher" "${transports[turn++ % 2]}" "$start" "$end"
                holds out "0 of 3" "1 of 3" "2 of 3"
            done
        done
        ((turn++))
    done
}

# Open MPI uses libfabric too, and ends before or after.
test_shared_libfabric() {
    grep -q '^#define HAVE_OFI' "$libraries/../config.h" || skip_test "built without libfabric"
    ompi_info | grep -q 'mtl: ofi' || skip_test "Open MPI lacks libfabric"
    compile tests/hosted/mpi_orders.c
    export OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm' FI_PROVIDER=tcp FI_TCP_IFACE=lo
    for end in mpi gaspi; do
        under gaspi_run ofi mpi "$end"
        holds out "0 of 3" "1 of 3" "2 of 3"
    done
}

test_no_link_to_mpi() {
    ldd "$libraries/libGPI2.so" >out || fail "no library"
    ! grep -E 'lib(mpi|open-pal|open-rte)' out || fail "linked to MPI"
}

run_tests "$@"
