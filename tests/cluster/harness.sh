# shellcheck shell=bash
# Starts the script that sources this again, on the hub of $hosts hosts, with the launcher's harness.
[ "${IN_CLUSTER-}" ] || IN_CLUSTER=1 exec "${BASH_SOURCE[0]%/*}/hosts" "${hosts:?}" "$0" "$@"
# shellcheck source=tests/launcher/harness.sh
. "${BASH_SOURCE[0]%/*}/../launcher/harness.sh"
PATH=$PWD/examples:$PATH
export HWLOC_COMPONENTS=-gl # hwloc would otherwise try to connect to X displays
login_script=/run/cluster/home/.bashrc

# The hosts get the test's directory for temporary files, and the sanitizers' settings.
set_up() {
    export -p | grep -E '^declare -x (TMPDIR|HWLOC_COMPONENTS|[A-Z]*SAN_OPTIONS)=' >$login_script
}

# machines LINE...
machines() {
    printf '%s\n' "$@" >hosts
}

# The PID namespace holds only what this script has started.
no_job_left() {
    ! grep -qsE '^[0-9]+ \((gaspi_run|gaspi_keeper|gaspi_pulse|signal_witness|ssh|srun|rank)\) [^Z]' /proc/[0-9]*/stat
}

heat_is_right() {
    grep -qxF 'checksum 2c0f57681e4e2a7d matches the serial run' out || fail "another checksum"
}
