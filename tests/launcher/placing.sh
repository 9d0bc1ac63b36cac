#!/usr/bin/env bash
# Which program each rank runs, where, and on which CPUs.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

show_cpus='echo $GASPI_RANK $(sed -n "s/^Cpus_allowed_list:.//p" /proc/self/status)'

# Leaves the test two CPUs, $a and $b, which the kernel lists as $both.
use_two_cpus() {
    read -r a b _ < <(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status |
        awk -v RS=, -F- '{ for (cpu = $1; cpu <= $NF; cpu++) printf "%d ", cpu }')
    [ "$b" ] || { echo "skipped: one CPU" && exit; }
    taskset -pc "$a,$b" "$BASHPID" >/dev/null
    both=$(sed -n 's/^Cpus_allowed_list:.//p' /proc/self/status)
}

test_cpus_per_rank() {
    use_two_cpus
    run 0 -n 2 --cpus-per-rank 1 --report-bindings sh -c "$show_cpus"
    holds out "0 $a" "1 $b"
    holds err "gaspi_run: rank 0 on $HOSTNAME is bound to CPUs $a" "gaspi_run: rank 1 on $HOSTNAME is bound to CPUs $b"
    run 0 -n 1 --report-bindings true
    says "rank 0 on $HOSTNAME is not bound, and may use CPUs $both\$"
    run 2 -n 2 --cpus-per-rank 2 echo started
    says 'needs 4 CPUs on .* has 2;'
    holds out
}

test_default_of_slurm() {
    use_two_cpus
    export SLURM_CPUS_PER_TASK=1
    run 0 -n 2 sh -c "$show_cpus"
    holds out "0 $a" "1 $b"
    run 0 -n 1 --bind-to none sh -c "$show_cpus"
    holds out "0 $both"
    run 0 -n 3 sh -c "$show_cpus"
    holds out "0 $both" "1 $both" "2 $both"
}

test_ranks_that_bind_their_threads_get_shares() {
    use_two_cpus
    local setting
    for setting in OMP_PROC_BIND=true OMP_PLACES=cores KMP_AFFINITY=compact; do
        run 0 -n 2 -x "$setting" sh -c "$show_cpus"
        holds out "0 $a" "1 $b"
    done
    OMP_PROC_BIND=FALSE OMP_PLACES=cores run 0 -n 2 sh -c "$show_cpus"
    holds out "0 $both" "1 $both"
}

test_progress_thread_takes_a_spare_cpu() {
    use_two_cpus
    gaspi_run -n 1 --cpus-per-rank 1 sh -c 'echo $$; exec survivor idles' >out 2>err &
    eventually has_lines out 1
    eventually thread_has_cpus "$(<out)" farside "$b"
    same "$(sed -n 's/^Cpus_allowed_list:.//p' "/proc/$(<out)/status")" "$a"
    kill $!
    wait $!
    same $? 143
}

thread_has_cpus() {
    grep -sqP "^Cpus_allowed_list:\t$3\$" /dev/null "$(grep -slP "^Name:\t$2\$" /proc/"$1"/task/*/status)"
}

test_several_programs() {
    run 0 -np 1 sh -c 'echo a $GASPI_RANK $GASPI_NRANKS $#' : -n 2 sh -c 'echo b $GASPI_RANK $1' - x
    holds out 'a 0 3 0' 'b 1 x' 'b 2 x'
    run 0 -b echo -n 2 true x : -n 1 echo y
    holds out x y
    run 127 -n 1 echo started : -n 1 missing
    says "cannot find 'missing'"
    holds out
}

test_working_directory() {
    mkdir 'a b'
    printf '#!/bin/sh\npwd -P; printenv PWD\n' >'a b/here'
    chmod +x 'a b/here'
    run 0 -n 1 --wdir 'a b' ./here
    holds out "$(pwd -P)/a b" "$PWD/a b"
    run 2 -n 1 --wdir missing true
    says 'cannot enter the working directory .*/missing'
}

test_debugger_on_any_rank() {
    printf '#!/bin/sh\necho "gdb $GASPI_RANK $* $(cat)"\n' >gdb
    printf '#!/bin/sh\necho "plain $GASPI_RANK$(cat)"\n' >program
    chmod +x gdb program
    PATH=$PWD:$PATH run 0 -n 3 --debug=2 ./program x <<<input
    holds out 'plain 0' 'plain 1' 'gdb 2 --args ./program x input'
    run 2 -n 3 --debug=3 true
    says 'last rank is 2'
}

run_tests "$@"
