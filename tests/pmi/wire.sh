#!/usr/bin/env bash
# gaspi_run's PMI-1 server, with ranks that speak the protocol from a script.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/../launcher/harness.sh"

# ask LINE...: prints the one reply
ask() {
    local reply
    printf '%s\n' "$@" >&"$PMI_FD"
    read -r reply <&"$PMI_FD" && echo "$reply"
}

# Each rank reads what the next has put, in two rounds with the same key.
pass_round() {
    local round next=$(((PMI_RANK + 1) % PMI_SIZE))
    for round in 1 2; do
        ask "cmd=put kvsname=job key=of-$PMI_RANK value=$round=$PMI_RANK" >/dev/null
        ask cmd=barrier_in
        [[ $(ask "cmd=get kvsname=job key=of-$next") = *" value=$round=$next" ]] || exit
        ask cmd=barrier_in >/dev/null
    done
}
export -f ask pass_round

test_barrier_spreads_the_keys() {
    run 0 -n 4 bash -c pass_round
    same "$(uniq -c out | xargs)" "8 cmd=barrier_out rc=0"
}

test_barrier_with_subagents() {
    ulimit -n 32
    run 0 -n 12 bash -c pass_round
    same "$(uniq -c out | xargs)" "24 cmd=barrier_out rc=0"
}

test_barrier_fails_without_a_rank() {
    run 0 -n 3 bash -c '[ $PMI_RANK = 1 ] || ask cmd=barrier_in || echo closed'
    holds out closed closed
}

test_process_mapping() {
    run 0 -n 3 bash -c 'ask "cmd=get kvsname=job key=PMI_process_mapping"'
    same "$(sort -u out)" 'cmd=get_result rc=0 msg=success value=(vector,(0,1,3))'
}

test_appnum() {
    run 0 -n 1 bash -c 'ask cmd=get_appnum' : -n 2 bash -c 'ask cmd=get_appnum'
    holds out 'cmd=appnum appnum='{0,1,1}' rc=0'
}

test_bad_requests_get_errors() {
    run 0 -n 1 bash -c '{
        ask "cmd=init pmi_version=2 pmi_subversion=0"
        ask "cmd=get kvsname=job key=missing"
        ask "cmd=put kvsname=job key=no-value"
        ask "cmd=put kvsname=job key=long value=$(printf %2000d 0 | tr " " 0)"
        ask "cmd=publish_name service=a port=b"
        ask mcmd=spawn totspawns=2 spawnssofar=1 endcmd mcmd=spawn totspawns=2 spawnssofar=2 endcmd
        ask cmd=finalize
        ask nonsense || echo closed
    } | sed -E "s/ (pmi_|msg|info|value)[^ ]*//g"'
    same "$(xargs <out)" "$(printf 'cmd=%s rc=-1 ' response_to_init {get,put,put,publish,spawn}_result
        echo cmd=finalize_ack rc=0 closed)"
}

test_abort() {
    run 9 -n 2 --on-failure=continue bash -c '[ $PMI_RANK = 0 ] || echo cmd=abort exitcode=9 >&$PMI_FD
        exec sleep 600'
    says 'rank 1 on .* aborted the job with status 9'
}

run_tests "$@"
