verbs_scripts = \
	tests/transports/verbs/datagram.test \
	tests/transports/verbs/memory.test \
	tests/transports/verbs/mixed.test \
	tests/transports/verbs/outage.test \
	tests/transports/verbs/scenarios.test \
	tests/transports/verbs/two_hosts.test
EXTRA_DIST += $(verbs_scripts)

if HAVE_VERBS
TESTS += $(verbs_scripts)
TESTS += tests/transports/verbs/overlaps
check_PROGRAMS += tests/transports/verbs/overlaps tests/transports/verbs/scenarios
tests_transports_verbs_overlaps_LDADD = libruntime.la
tests_transports_verbs_scenarios_LDADD = libruntime.la
tests_transports_verbs_scenarios_SOURCES = \
	tests/transports/verbs/faults.c \
	tests/transports/verbs/footprint.c \
	tests/transports/verbs/memory.c \
	tests/transports/verbs/outage.c \
	tests/transports/verbs/paths.c \
	tests/transports/verbs/scenarios.c \
	tests/transports/verbs/scenarios.h \
	tests/transports/verbs/share.c \
	tests/transports/verbs/stopped.c
endif
CLEANFILES += without-device
