#!/usr/bin/env bash
# gaspi_run --backtrace.
# shellcheck disable=SC2317 # the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"
is_sanitized && exit 77 # their own handlers report crashes
ulimit -c 0
ulimit -S -s 1024

# shows PATTERN
shows() {
    grep -qE -- "$1" err || fail "no '$1'"
}

# names PATTERN: a frame, where the program's source lines can be had
names() {
    if ! addr2line --version >/dev/null 2>&1 || ! grep -q debug_line "$(command -v crasher)"; then
        return
    fi
    shows "$1"
}

test_a_bad_store() {
    run 139 -n 2 --backtrace crasher store
    shows '^farside: rank 1: backtrace for SIGSEGV at address 0:$'
    names "^farside: rank 1:   #0 store at crasher.c:$(grep -n 'the store' "$launcher_tests/crasher.c" | cut -d : -f 1)\$"
    names '#1 main at crasher.c:'
    shows 'rank 1 on .* was killed by signal 11'
}

test_a_stack_overflow() {
    GASPI_BACKTRACE=on run 139 -n 1 crasher overflow
    shows '#[01] to #[0-9]{3} '
    names ' recurse at crasher.c:'
    shows 'and so on'
    shows 'was killed by signal 11'
}

test_an_abort_inside_the_allocator() {
    run 134 -n 1 --backtrace crasher free
    shows 'backtrace for SIGABRT:'
    names ' main at crasher.c:'
}

test_without_addr2line() {
    run 139 -n 1 --backtrace -x PATH=/nowhere "$(command -v crasher)" store
    shows '#0 /.*/crasher\+0x[0-9a-f]+$'
}

test_the_programs_handler_stays() {
    run 11 -n 1 --backtrace crasher handled
    says 'exited with status 11'
}

test_no_handler_unless_asked() {
    run 0 -n 1 crasher none
    run 1 -n 1 --backtrace crasher none
}

run_tests "$@"
