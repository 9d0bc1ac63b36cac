checker_scripts = \
	tests/gpu/verbs.test \
	tests/transports/checker/verbs-fabrics.test \
	tests/transports/checker/verbs-faults.test \
	tests/transports/checker/verbs-latency.test \
	tests/transports/checker/verbs-limits.test \
	tests/transports/checker/verbs-order.test \
	tests/transports/checker/verbs-self.test \
	tests/transports/checker/verbs-share.test
EXTRA_DIST += $(checker_scripts) tests/transports/checker/common tests/transports/checker/two_packages.xml

if HAVE_VERBS
TESTS += $(checker_scripts)
check_LTLIBRARIES += tests/transports/checker/checker.la
# Without -rpath, libtool would build no shared object.
tests_transports_checker_checker_la_LDFLAGS = -module -shared -avoid-version -rpath $(abs_builddir)
tests_transports_checker_checker_la_SOURCES = \
	tests/transports/checker/nic.c \
	tests/transports/checker/checker.c \
	tests/transports/checker/checker.h \
	tests/transports/checker/counts.c \
	tests/transports/checker/counts.h \
	tests/transports/checker/fabric.c \
	tests/transports/checker/fabric.h \
	tests/transports/checker/gpu_keys.c \
	tests/transports/checker/gpu_keys.h \
	tests/transports/checker/keys.c \
	tests/transports/checker/queues.c \
	tests/transports/checker/queues.h \
	tests/transports/checker/reorder.c \
	tests/transports/checker/reorder.h \
	tests/transports/checker/table.c \
	tests/transports/checker/table.h \
	tests/transports/checker/work.c \
	tests/transports/gpu_log.c \
	tests/transports/gpu_log.h

tests_transports_verbs_scenarios_SOURCES += tests/transports/checker/latency.c
check_PROGRAMS += tests/transports/checker/misbehave
tests_transports_checker_misbehave_LDADD = $(VERBS_LIBS)
tests_transports_verbs_scenarios_SOURCES += tests/transports/checker/injected.c
endif
