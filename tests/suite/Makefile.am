check_PROGRAMS += tests/suite/suite
tests_suite_suite_LDADD = libsuite.la libGPI2.la $(CHECK_LIBS)
# A libtool wrapper script would run once for every rank.
tests_suite_suite_LDFLAGS = -no-install
tests_suite_suite_SOURCES =

check_PROGRAMS += tests/suite/suite-test-transport
tests_suite_suite_test_transport_SOURCES =
tests_suite_suite_test_transport_LDADD = libsuite.la transports/test/libGPI2.la $(CHECK_LIBS)
tests_suite_suite_test_transport_LDFLAGS = -no-install

check_LTLIBRARIES += libsuite.la
libsuite_la_CPPFLAGS = $(AM_CPPFLAGS) $(CHECK_CFLAGS) -DBUILT_GASPI_RUN='"$(abs_builddir)/gaspi_run"'
libsuite_la_SOURCES = \
	tests/suite/accumulates.c \
	tests/suite/arguments.c \
	tests/suite/atomics.c \
	tests/suite/background.c \
	tests/suite/barriers.c \
	tests/suite/bound.c \
	tests/suite/cancellation.c \
	tests/suite/catalogue.c \
	tests/suite/chaos.c \
	tests/suite/checkpoints.c \
	tests/suite/counts.c \
	tests/suite/descriptions.c \
	tests/suite/disagreements.c \
	tests/suite/driver.c \
	tests/suite/elements.c \
	tests/suite/elements.h \
	tests/suite/events.c \
	tests/suite/failures.c \
	tests/suite/file_segments.c \
	tests/suite/gpu.c \
	tests/suite/gpu_memory.c \
	tests/suite/gpu_memory.h \
	tests/suite/groups.c \
	tests/suite/harness.h \
	tests/suite/inboxes.c \
	tests/suite/interface.h \
	tests/suite/interruptions.c \
	tests/suite/job.c \
	tests/suite/lifecycle.c \
	tests/suite/limits.c \
	tests/suite/local.c \
	tests/suite/locks.c \
	tests/suite/main.c \
	tests/suite/model.c \
	tests/suite/model.h \
	tests/suite/moves.c \
	tests/suite/notifications.c \
	tests/suite/operators.c \
	tests/suite/ordering.c \
	tests/suite/pairs.c \
	tests/suite/passive.c \
	tests/suite/patterns.c \
	tests/suite/plans.c \
	tests/suite/queues.c \
	tests/suite/random.c \
	tests/suite/random_plans.c \
	tests/suite/rank.c \
	tests/suite/reductions.c \
	tests/suite/refusals.c \
	tests/suite/request_deletions.c \
	tests/suite/request_failures.c \
	tests/suite/request_order.c \
	tests/suite/requests.c \
	tests/suite/requests.h \
	tests/suite/resources.c \
	tests/suite/segments.c \
	tests/suite/shapes.c \
	tests/suite/shrink.c \
	tests/suite/stripes.c \
	tests/suite/suite.h \
	tests/suite/support.c \
	tests/suite/tags.c \
	tests/suite/teardown.c \
	tests/suite/timeouts.c \
	tests/suite/topologies.c \
	tests/suite/traffic.c \
	tests/suite/transfers.c \
	tests/suite/trial.c \
	tests/suite/trial.h

suite_scripts = \
	tests/suite-ofi.test \
	tests/suite-shm.test \
	tests/suite-shm-no-cross-copy.test \
	tests/suite-tcp.test \
	tests/suite-test-shm.test \
	tests/suite-test-tcp.test \
	tests/suite-verbs.test
TESTS += $(suite_scripts)
EXTRA_DIST += $(suite_scripts)

EXTRA_DIST += tests/scale/chaos
.PHONY: check-chaos
check-chaos: gaspi_run tests/suite/suite
	$(srcdir)/tests/scale/chaos $(CHAOS)
