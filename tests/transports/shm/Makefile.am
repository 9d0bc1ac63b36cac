check_PROGRAMS += tests/transports/shm/rings
tests_transports_shm_rings_LDADD = libGPI2.la
tests_transports_shm_rings_LDFLAGS = -no-install

TESTS += tests/transports/shm/rings.test
EXTRA_DIST += tests/transports/shm/rings.test
