# shellcheck shell=bash
# Finds Debian's MPICH, or the installation under GASPI_TEST_MPICH. Follows the launcher's harness.
# shellcheck disable=SC2034 # for the scripts that source this
mpich_cc=${GASPI_TEST_MPICH:+$GASPI_TEST_MPICH/bin/mpicc}
mpiexec=${GASPI_TEST_MPICH:+$GASPI_TEST_MPICH/bin/}mpiexec.hydra
sources=${launcher_tests:?}/../..
libraries=$PWD/.libs
export HWLOC_COMPONENTS=-gl # hwloc would otherwise try to connect to X displays

has_mpiexec() {
    command -v "$mpiexec" >/dev/null
}

# MPICH's libraries are not clean under sanitizers.
has_mpich() {
    has_mpiexec && command -v "${mpich_cc:=mpicc.mpich}" >/dev/null && ! is_sanitized
}

# compile_with_mpich SOURCE PROGRAM
compile_with_mpich() {
    MPICH_CC=cc "$mpich_cc" -I"$sources" -I"$sources/include" -x c "$sources/$1" -x none \
        -L"$libraries" -Wl,-rpath,"$libraries" -lGPI2 \
        ${GASPI_TEST_MPICH:+-Wl,-rpath,"$GASPI_TEST_MPICH/lib"} -o "$2" || fail "cannot compile"
}

# in_all_orders LAUNCHER...: which starts three ranks
in_all_orders() {
    local start end
    compile_with_mpich tests/hosted/mpi_orders.c orders
    for start in mpi gaspi; do
        for end in mpi gaspi; do
            timeout -k 5 100 "$@" ./orders $start $end >out 2>err
            same "$start $end $?" "$start $end 0"
            holds out {0,1,2}' of 3'
            holds err
        done
    done
}
