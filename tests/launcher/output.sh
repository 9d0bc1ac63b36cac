#!/usr/bin/env bash
# How gaspi_run forwards the standard streams.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

test_streams_stay_apart() {
    run 0 -n 2 sh -c 'echo out $GASPI_RANK; echo err $GASPI_RANK >&2'
    holds out 'out 0' 'out 1'
    holds err 'err 0' 'err 1'
}

test_lines_written_in_pieces() {
    run 0 -n 4 sh -c 'for i in $(seq 500); do printf "<$GASPI_RANK"; printf "$GASPI_RANK>\n"; done'
    same "$(sort out | uniq -c | xargs)" "500 <00> 500 <11> 500 <22> 500 <33>"
}

test_tags() {
    run 0 -n 2 --tag-output sh -c 'printf "a\n\nb"; printf "c\nlast"; echo err >&2'
    holds out '[0] '{a,,bc,last} '[1] '{a,,bc,last}
    holds err '[0] err' '[1] err'
}

test_long_lines() {
    run 0 -n 3 sh -c 'head -c 1000000 /dev/zero | tr "\0" $GASPI_RANK; echo'
    same "$(wc -c <out)" 3000003
    tr -s 012 <out >squeezed
    holds squeezed 0 1 2
}

test_bytes_past_the_line_limit_stay_intact() {
    run 0 -n 1 head -c 20000000 /dev/zero
    head -c 20000000 /dev/zero | cmp - out || fail "changed"
}

test_last_line_without_newline() {
    run 0 -n 1 printf alone
    same "$(wc -c <out)" 5
    run 0 -n 3 sh -c 'printf $GASPI_RANK'
    holds out 0 1 2
}

test_failure_follows_the_last_output() {
    gaspi_run -n 1 sh -c 'printf dying; exit 3' >out 2>&1
    same "$(cut -c 1-17 out)" $'dying\ngaspi_run: rank 0'
}

test_filter_behind_a_rank() {
    run 0 -n 1 bash -c 'exec > >(tac); seq 2'
    same "$(xargs <out)" "2 1"
}

test_slow_reader_loses_nothing() {
    same "$(gaspi_run -n 3 seq 50000 | { sleep 0.2 && sort -n | uniq -c | grep -c '^ *3 '; })" 50000
}

test_stalled_reader_does_not_delay_a_signal() {
    mkfifo pipe
    exec 7<>pipe
    gaspi_run -n 2 sh -c 'seq 20000; echo $$ >>ranks; exec yes' >pipe &
    eventually has_lines ranks 1
    kill -TERM $!
    eventually is_gone $!
    wait $!
    same $? 143
}

test_closed_reader_ends_the_job() {
    timeout 100 gaspi_run -n 2 yes 2>err | head -n 1 >out
    same "${PIPESTATUS[0]}" 141
    holds err
}

test_full_disk() {
    gaspi_run -n 2 seq 100000 >/dev/full 2>err
    same $? 1
    says "output is being lost: No space"
}

test_closed_streams() {
    gaspi_run -n 2 sh -c 'cat && echo out && echo err >&2 && rank wireup' <&- >&- 2>&-
    same $? 0
}

# A second host that is this one, so that its ranks' output goes through an agent.
use_two_hosts() {
    printf '#!/bin/sh\nexec sh -c "$2"\n' >shell
    chmod +x shell
    export GASPI_REMOTE_SHELL=$PWD/shell
    printf '%s\n' localhost other.invalid >hosts
}

# at_terminal ARGUMENTS...: what gaspi_run shows there goes to the file out.
at_terminal() {
    SHELL=$BASH timeout -k 5 100 script -qefc "gaspi_run ${*@Q}" /dev/null >out
}

has_terminals() {
    script -qec true /dev/null >/dev/null 2>&1 || { echo "skipped: no pseudo-terminals" && false; }
}

test_prompt_shows() {
    local ask='[ $GASPI_RANK = 0 ] && exit; printf "Size? "; until grep -q Size out; do sleep 0.02; done'
    use_two_hosts
    run 0 -n 2 sh -c "$ask"
    run 0 -m hosts sh -c "$ask"
    has_terminals || return 0
    at_terminal -m hosts sh -c "$ask" || fail "not at a terminal"
}

test_terminal_gets_the_lines_before_a_crash() {
    has_terminals || return 0
    use_two_hosts
    at_terminal --on-failure=continue -m hosts crash
    same "$(grep -c '^last words' out)" 2
}

test_terminal_gets_all_bytes_unchanged() {
    has_terminals || return 0
    { seq 30000 && printf '\t\r\003\004\023\377end'; } >expected
    mkfifo keyboard # an input without an end, which script would type in
    SHELL=$BASH timeout -k 5 100 script -qec 'stty raw; gaspi_run -n 1 cat expected' /dev/null \
        <>keyboard >out
    cmp expected out || fail "changed"
}

test_blocked_stdout_does_not_delay_stderr() {
    use_two_hosts
    mkfifo pipe
    exec 7<>pipe
    gaspi_run -m hosts sh -c 'timeout 1 yes; seq 100000 >&2; exec sleep 100' >pipe 2>err &
    eventually has_lines err 200000
    kill -TERM $!
    wait $!
    same $? 143
}

test_blocked_stdout_does_not_delay_the_time_limit() {
    mkfifo pipe
    exec 7<>pipe
    timeout -s KILL 100 gaspi_run --timeout 0.5 -n 2 yes >pipe 2>err
    same $? 124
    grep -q 'what the ranks are doing' err || fail "no report"
    # Ranks that end by themselves, behind a pipe that is full.
    dd if=/dev/zero of=pipe oflag=nonblock bs=1 2>/dev/null
    timeout -s KILL 100 gaspi_run --timeout 0.5 -n 2 echo unread >pipe 2>err
    same $? 124
    grep -q 'the job has run for 0.5 s' err || fail "no reason"
}

test_directory() {
    use_two_hosts
    run 0 -m hosts --output-dir logs/new sh -c 'seq 100000; printf "end $GASPI_RANK"; echo $GASPI_RANK >&2'
    holds out
    holds err
    for rank in 0 1; do
        { seq 100000 && printf 'end %s' "$rank"; } | cmp - "logs/new/rank.$rank.out" || fail "changed"
        holds "logs/new/rank.$rank.err" "$rank"
    done
    run 3 -n 1 --output-dir logs/new sh -c 'echo again; exit 3'
    says 'rank 0 .* status 3'
    holds logs/new/rank.0.out again
    holds logs/new/rank.0.err
}

test_directory_with_more_files_than_descriptors() {
    ulimit -n 64
    run 0 -n 40 --output-dir . printenv GASPI_RANK
    same "$(cat rank.{0..39}.out)" "$(seq 0 39)"
}

test_unusable_directory() {
    run 2 -n 1 --output-dir out/logs touch started
    says 'cannot create out/logs: Not a directory; give --output-dir'
    run 2 -n 1 --output-dir '' touch started
    says 'takes a directory'
    [ ! -e started ] || fail "a rank has started"
    ln -s /dev/full rank.0.out
    run 1 -n 2 --output-dir . seq 100000
    says 'output is being lost: No space'
    has_lines rank.1.out 100000 || fail "the other file is cut short"
}

test_core_file_leaves_out_the_neighbours() {
    GASPI_TRANSPORT=shm run 0 -n 3 dumped
    holds out 'own 1, others 0 of 2'{,,}
}

test_input_goes_to_rank_0() {
    seq 100000 | run 0 -n 3 sh -c 'echo $GASPI_RANK $(wc -l)' || exit
    holds out '0 100000' '1 0' '2 0'
}

run_tests "$@"
