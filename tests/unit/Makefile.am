check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit

tests_unit_unit_SOURCES = \
	tests/unit/abi.c \
	tests/unit/base.c \
	tests/unit/config.c \
	tests/unit/fake_job.c \
	tests/unit/interfaces.c \
	tests/unit/main.c \
	tests/unit/play.c \
	tests/unit/play.h \
	tests/unit/print.c \
	tests/unit/queries.c \
	tests/unit/schedule.c \
	tests/unit/progress.c \
	tests/unit/threads.c \
	tests/unit/unit.h \
	tests/unit/waiting.c
tests_unit_unit_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_unit_LDADD = libruntime.la $(CHECK_LIBS)

check_PROGRAMS += tests/unit/kernels
TESTS += tests/unit/kernels tests/unit/kernels-avx2.test tests/unit/kernels-avx512.test
EXTRA_DIST += tests/unit/kernels-avx2.test tests/unit/kernels-avx512.test

tests_unit_kernels_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_kernels_SOURCES = tests/unit/kernels.c tests/unit/run_case.h
tests_unit_kernels_LDADD = libruntime.la $(CHECK_LIBS)

check_PROGRAMS += tests/unit/commands
TESTS += tests/unit/commands

tests_unit_commands_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_commands_SOURCES = tests/unit/commands.c tests/unit/run_case.h
tests_unit_commands_LDADD = libruntime.la $(CHECK_LIBS)

check_PROGRAMS += tests/unit/agreement
TESTS += tests/unit/agreement

tests_unit_agreement_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_unit_agreement_SOURCES = tests/unit/agreement.c tests/unit/run_case.h
tests_unit_agreement_LDADD = libruntime.la $(CHECK_LIBS)
tests_unit_agreement_LDFLAGS = -Wl,--wrap=message_send_retrying -Wl,--wrap=route_act
