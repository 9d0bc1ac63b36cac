launcher_scripts = \
	tests/launcher/abort.sh \
	tests/launcher/backtrace.sh \
	tests/launcher/ending.sh \
	tests/launcher/wireup.sh \
	tests/launcher/open_mpi.sh \
	tests/launcher/output.sh \
	tests/launcher/placing.sh \
	tests/launcher/sandboxes.sh \
	tests/launcher/signals.sh \
	tests/launcher/slingshot.sh \
	tests/launcher/starting.sh \
	tests/launcher/stuck.sh

TESTS += tests/launcher/units $(launcher_scripts)
EXTRA_DIST += tests/launcher/harness.sh tests/launcher/sum.mpi $(launcher_scripts)
# In an allocation, gaspi_run would spread the tests over its hosts.
AM_TESTS_ENVIRONMENT += unset SLURM_JOB_NODELIST PBS_NODEFILE;
check_PROGRAMS += tests/launcher/rank tests/launcher/stuck tests/launcher/units

check_PROGRAMS += tests/launcher/crash tests/launcher/dumped
tests_launcher_dumped_LDADD = libGPI2.la
tests_launcher_dumped_LDFLAGS = -no-install

check_PROGRAMS += tests/launcher/aborter
tests_launcher_aborter_LDADD = libGPI2.la
tests_launcher_aborter_LDFLAGS = -no-install

tests_launcher_stuck_LDADD = libGPI2.la
tests_launcher_stuck_LDFLAGS = -no-install

check_PROGRAMS += tests/launcher/survivor
tests_launcher_survivor_LDADD = libGPI2.la
tests_launcher_survivor_LDFLAGS = -no-install

check_PROGRAMS += tests/launcher/crasher tests/launcher/deadlock
tests_launcher_crasher_LDADD = libGPI2.la
tests_launcher_crasher_LDFLAGS = -no-install
tests_launcher_deadlock_LDADD = libGPI2.la
tests_launcher_deadlock_LDFLAGS = -no-install

tests_launcher_rank_SOURCES = tests/launcher/rank.c
tests_launcher_rank_LDADD = libruntime.la

tests_launcher_units_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_launcher_units_LDADD = liblauncher.la $(CHECK_LIBS)
tests_launcher_units_SOURCES = \
	tests/launcher/test_binding.c \
	tests/launcher/test_record_exchange.c \
	tests/launcher/test_fd_passing.c \
	tests/launcher/test_lines.c \
	tests/launcher/test_machinefile.c \
	tests/launcher/test_cmd_line.c \
	tests/launcher/test_packet.c \
	tests/launcher/test_policy.c \
	tests/launcher/test_process_mapping.c \
	tests/launcher/units.c \
	tests/launcher/units.h
