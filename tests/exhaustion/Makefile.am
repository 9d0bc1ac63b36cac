check_PROGRAMS += tests/exhaustion/sweep
tests_exhaustion_sweep_SOURCES = \
	tests/exhaustion/fault_injection.c \
	tests/exhaustion/fault_injection.h \
	tests/exhaustion/sweep.c \
	tests/exhaustion/sweep.h \
	tests/exhaustion/workload.c
tests_exhaustion_sweep_LDADD = libruntime.la
# Only what is linked statically is diverted, so PMIx, hwloc and libc itself lack nothing.
tests_exhaustion_sweep_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=strdup,--wrap=free \
	-Wl,--wrap=strndup,--wrap=tsearch,--wrap=getline,--wrap=__getdelim,--wrap=mmap,--wrap=munmap \
	-Wl,--wrap=socket,--wrap=accept4,--wrap=open,--wrap=fopen,--wrap=opendir,--wrap=memfd_create \
	-Wl,--wrap=eventfd,--wrap=epoll_create1,--wrap=timerfd_create,--wrap=reallocarray,--wrap=shmat \
	-Wl,--wrap=pthread_create,--wrap=pthread_join,--wrap=pthread_detach,--wrap=socketpair,--wrap=pipe2

TESTS += tests/exhaustion/exhaustion.test
EXTRA_DIST += tests/exhaustion/exhaustion.test
