#!/usr/bin/env bash
# Jobs on one host that start from GPI-2's variables.
# shellcheck disable=SC2317 # the harness calls the tests
# shellcheck source=tests/standalone/harness.sh
. "$(dirname "$0")/harness.sh"

test_heat_and_a_new_key() {
    machines here here here here
    solve_heat
    same "$(stat -c %a home/.farside-key) $(ls -A home)" "600 .farside-key"
}

# ThreadSanitizer writes a file of its own.
[[ ${CFLAGS-} == *-fsanitize=thread* ]] || test_a_new_key_where_no_file_can_be_written() {
    machines here here
    for rank in 0 1; do
        # shellcheck disable=SC2016 # for the inner shell
        start_rank "$rank" /bin/sh -c 'ulimit -f 0; exec "$@"' - "$bin/member" "$port" init
    done
    succeed_quietly 0 1
    same "$(stat -c %a home/.farside-key) $(ls -A home)" "700 .farside-key"
    members init sum
    succeed_quietly 0 1
}

test_closed_streams_stay_closed() {
    machines here here
    for rank in 0 1; do
        # shellcheck disable=SC2016 # for the inner shell
        start_rank "$rank" /bin/sh -c 'exec "$@" <&- >&- 2>&-' - "$bin/member" "$port" init sum closed
    done
    ends 0 0 1
}

test_one_rank_needs_no_key() {
    machines here
    member 0 HOME=/nonexistent init place
    succeed_quietly 0
    says 0 "0 of 1, here 0 of 1"
}

test_more_ranks_than_one_parent_takes() {
    mapfile -t hosts < <(yes here | head -n 36)
    printf '\xef\xbb\xbfHere:30\r\n# more\r\nhere slots=9\r\nelsewhere' >machines
    members init sum place term
    succeed_quietly "${!hosts[@]}"
    says 35 "35 of 36, here 35 of 36"
}

test_late_ranks_and_a_vanishing_file() {
    machines here here here
    member 2 early poll sum
    says 2 early
    member 0 early init sum
    says 0 early
    rm machines
    member 1 init sum
    succeed_quietly 0 1 2
}

test_init_after_term() {
    machines here here here
    members init sum term init term poll sum term
    succeed_quietly 0 1 2
}

test_jobs_in_turn_on_one_port() {
    machines here here here
    for rank in 0 1 2; do
        # shellcheck disable=SC2016 # for the inner shell
        start_rank "$rank" /bin/sh -c 'for key in a a b c c; do GASPI_JOB_KEY=$key "$@" || exit; done' \
            - "$bin/member" "$port" init sum
    done
    succeed_quietly 0 1 2
}

test_two_jobs_and_a_port_in_use() {
    machines here here
    job=a member 0 early init sum
    says a0 early
    job=b member 0 busy init sum
    says b0 "port $port is in use.*own sn_port"
    port=$((port + 1)) job=b member 1 init sum
    ends 0 b0 b1
    job=a member 1 init sum
    succeed_quietly a0 a1
}

test_strangers() {
    machines here here
    start squatter "$bin/stranger" squat "$port"
    says squatter ready
    member 1 init sum
    says squatter called
    stop squatter
    stop 1
    member 0 early init sum
    says 0 early
    start caller "$bin/stranger" call "$port"
    says caller ready
    member 1 init sum
    succeed_quietly 0 1
}

test_wrong_key() {
    machines here here
    member 0 GASPI_JOB_KEY=right init sum
    member 1 GASPI_JOB_KEY=wrong impatient init
    ends "$ERR_ENV" 1
    says 1 "another key.*same GASPI_JOB_KEY"
    says 0 "another key.*same GASPI_JOB_KEY"
    member 1 GASPI_JOB_KEY=right init sum
    ends 0 0 1
}

test_secrets_depend_on_the_key_and_do_not_travel() {
    machines here here
    for key in a b; do
        job=$key members GASPI_JOB_KEY="$key" init private sum
        succeed_quietly "${key}0" "${key}1"
    done
    same "$(sort -u a0.out a1.out | wc -l) $(sort -u a0.out b0.out | wc -l)" "1 2"
}

test_key_as_people_save_it() {
    machines here here here
    mkdir other
    (umask 077 && printf 'sesame\r\n' >home/.farside-key && printf sesame >other/.farside-key)
    member 0 init sum
    member 1 HOME=other init sum
    member 2 HOME=/nonexistent GASPI_JOB_KEY=sesame init sum
    succeed_quietly 0 1 2
}

# refused PATTERN RANK [VARIABLE=VALUE]...
refused() {
    member "${@:2}" init
    ends "$ERR_ENV" "$2"
    same "$(grep -c -- "$1" "$2.err") of $(wc -l <"$2.err")" "1 of 1"
}

test_bad_key_files() {
    machines here here
    refused "cannot create.*GASPI_JOB_KEY" 0 HOME=/nonexistent
    echo >home/.farside-key
    chmod 640 home/.farside-key
    refused "chmod 600" 0
    chmod 600 home/.farside-key
    refused "must hold a key" 0
}

test_bad_variables() {
    machines here here
    refused 'GASPI_RANK is "2".* 0 to 1' 1 GASPI_RANK=2
    refused 'GASPI_RANK is "".* 0 to 1' 1 GASPI_RANK=
    refused 'GASPI_NRANKS is "65536".* 1 to 65535' 0 GASPI_NRANKS=65536
    refused 'GASPI_NRANKS is "2x"' 0 GASPI_NRANKS=2x
    refused 'GASPI_SOCKET is "-1".* 0 to 1' 1 GASPI_SOCKET=-1
    refused 'GASPI_SOCKET is 0; set it to 1' 1 GASPI_SOCKET=0 GASPI_MFILE=machines
    refused 'missing: No such file.*GASPI_MFILE' 0 GASPI_MFILE=missing
    refused 'room for 2 ranks, but GASPI_NRANKS is 3' 0 GASPI_NRANKS=3
    echo 'two words' >>machines
    refused 'machines:3: unexpected' 0
    start alone GASPI_NRANKS=2 "$bin/member" "$port" init
    ends "$ERR_ENV" alone
    says alone "GASPI_RANK is not set"
}

test_ranks_that_do_not_fit() {
    machines here here here
    member 0 init sum
    refused "GASPI_NRANKS=4, but rank 0 has 3" 1 GASPI_NRANKS=4
    refused "GASPI_SOCKET=1 on here.* must have 2" 2 GASPI_SOCKET=1
    member 1 init sum
    job=twin member 1 init sum
    eventually grep -q "two processes have GASPI_RANK=1" 1.err twin1.err
    member 2 init sum
    ends 0 0 2
}

test_a_rank_that_leaves_during_start_up() {
    machines here here here
    member 0 init sum
    member 1 init
    job=twin member 1 init # once one is refused, the other has joined
    eventually grep -q "two processes" 1.err twin1.err
    kill "${processes[1]}" "${processes[twin1]}" 2>/dev/null
    says 0 "rank 1 on here has left"
    member 1 init sum
    member 2 init sum
    ends 0 0 1 2
}

test_start_up_fails_if_it_stays_away() {
    machines here here here
    member 0 init
    member 1 impatient init
    job=twin member 1 impatient init
    eventually grep -q "two processes" 1.err twin1.err
    stop 0
    wait "${processes[1]}"
    local first=$?
    wait "${processes[twin1]}"
    same "$(printf '%s\n' "$first" $? | sort -n | xargs)" "$ERR_ENV $ERR_SN"
}

test_leaving_at_once_is_no_death() {
    machines here here here here
    member 0 init healthy
    member 1 init
    member 2 init term
    member 3 init healthy
    succeed_quietly 0 1 2 3
}

test_all_notice_a_death() {
    machines here here here here here
    lose_rank 0
    lose_rank 3
}

test_init_after_a_death_fails() {
    machines here here
    member 1 init die
    member 0 init await-death term impatient init
    ends 137 1
    ends "$ERR_SN" 0
    says 0 "rank 1 on here was lost before this gaspi_proc_init"
}

test_abort() {
    local rank
    machines localhost{,,}
    for rank in 0 1 2; do start_rank "$rank" "$top/tests/launcher/aborter" "$rank" up 7 "$port"; done
    ends 7 1
    ends 255 0 2
}

test_plain_srun() {
    start task SLURM_STEP_ID=0 SLURM_PROCID=1 GASPI_MFILE=machines "$bin/member" "$port" init
    ends "$ERR_ENV" task
    says task "srun --mpi=pmix"
}

test_variables_win_over_a_foreign_launcher() {
    machines here here
    members PMIX_NAMESPACE=foreign PMIX_RANK=0 SLURM_STEP_ID=0 init sum
    succeed_quietly 0 1
}

test_gaspi_run_and_a_job_inside_it() {
    export HOME=$home
    timeout 100 "$top/gaspi_run" -n 2 "$bin/member" "$port" init sum || fail "under gaspi_run"
    same "$(ls -A home)" ""
    machines here here
    # shellcheck disable=SC2016 # for the inner shell
    timeout 100 "$top/gaspi_run" -n 1 sh -c 'export GASPI_NRANKS=2 GASPI_MFILE=machines
        GASPI_RANK=1 GASPI_SOCKET=1 "$@" & "$@" && wait' - "$bin/member" "$port" init place >inner
    same "$(sort inner | xargs)" "0 of 2, here 0 of 2 1 of 2, here 1 of 2"
}

run_tests
