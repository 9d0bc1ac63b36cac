checkpoint_parts = tests/checkpoint/parts.h

check_PROGRAMS += tests/checkpoint/client tests/checkpoint/faults tests/checkpoint/partners
tests_checkpoint_client_SOURCES = tests/checkpoint/client.c $(checkpoint_parts)
tests_checkpoint_client_LDADD = libGPI2.la
tests_checkpoint_client_LDFLAGS = -no-install
tests_checkpoint_faults_SOURCES = tests/checkpoint/faults.c $(checkpoint_parts)
tests_checkpoint_faults_LDADD = libruntime.la
tests_checkpoint_faults_LDFLAGS = \
	-Wl,--wrap=open,--wrap=read,--wrap=write,--wrap=fsync,--wrap=rename,--wrap=unlink \
	-Wl,--wrap=mkdir,--wrap=rmdir,--wrap=opendir,--wrap=readdir,--wrap=fstat,--wrap=lstat
tests_checkpoint_partners_LDADD = libruntime.la

TESTS += tests/checkpoint/files.test tests/checkpoint/kills.test tests/checkpoint/partners
EXTRA_DIST += tests/checkpoint/files.test tests/checkpoint/kills.test tests/checkpoint/samples
