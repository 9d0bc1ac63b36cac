check_PROGRAMS += tests/transports/shm/rings
tests_transports_shm_rings_LDADD = libruntime.la
tests_transports_shm_rings_LDFLAGS = -Wl,--wrap=send,--wrap=sendmsg,--wrap=process_vm_writev

TESTS += tests/transports/shm/rings.test
EXTRA_DIST += tests/transports/shm/rings.test
