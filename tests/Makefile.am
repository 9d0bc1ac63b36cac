include tests/unit/Makefile.am
include tests/launcher/Makefile.am
include tests/suite/Makefile.am
include tests/seam/Makefile.am
include tests/checkpoint/Makefile.am
include tests/exhaustion/Makefile.am
include tests/sandbox/Makefile.am
include tests/transports/shm/Makefile.am
include tests/transports/tcp/Makefile.am
include tests/socket/Makefile.am
include tests/standalone/Makefile.am
include tests/transports/verbs/Makefile.am
include tests/transports/checker/Makefile.am
include tests/transports/ofi/Makefile.am
include tests/transports/ofi/shim/Makefile.am
include tests/gpu/Makefile.am
include tests/cluster/Makefile.am
include tests/fuzz/Makefile.am
include tests/models/Makefile.am
include tests/scale/Makefile.am
include tests/hosted/Makefile.am
include tests/pmi/Makefile.am
include tests/coll/ucc/Makefile.am

check_PROGRAMS += tests/common/refused
tests_common_refused_LDADD = libGPI2.la
tests_common_refused_LDFLAGS = -no-install
TESTS += tests/common/refusals.sh
EXTRA_DIST += tests/common/refusals.sh

TESTS += tests/common/settings.test tests/install/install.test
EXTRA_DIST += tests/common/settings.test tests/install/install.test tests/install/profiled.c \
	tests/softroce-vm
AM_TESTS_ENVIRONMENT += export CC='$(CC)' CFLAGS='$(CFLAGS)';

TESTS += tests/sanitizers/sanitizers.test
EXTRA_DIST += tests/sanitizers/sanitizers.test tests/sanitizers/common.h \
	tests/sanitizers/correct.c tests/sanitizers/broken.c
