bin_PROGRAMS += gaspi_perf
gaspi_perf_SOURCES = \
	tools/escape.c \
	tools/escape.h \
	tools/perf/collectives.c \
	tools/perf/gaspi_perf.c \
	tools/perf/measure.c \
	tools/perf/measure.h \
	tools/perf/mirror.c \
	tools/perf/mirror.h \
	tools/perf/options.c \
	tools/perf/options.h \
	tools/perf/pairs.c \
	tools/perf/pattern.c \
	tools/perf/pattern.h \
	tools/perf/report.c \
	tools/perf/report.h \
	tools/perf/site.c \
	tools/perf/site.h \
	tools/perf/test.h \
	tools/perf/thread_pool.c \
	tools/perf/thread_pool.h \
	tools/perf/verify.c \
	tools/perf/verify.h \
	tools/perf/verify_checks.c \
	tools/perf/verify_checks.h \
	tools/perf/world.c \
	tools/perf/world.h
gaspi_perf_LDADD = libruntime.la

# The same program over calls that deliver wrong data.
check_PROGRAMS += tests/tools/perf/faulty
tests_tools_perf_faulty_SOURCES = $(gaspi_perf_SOURCES) tests/tools/perf/faulty.c
tests_tools_perf_faulty_LDADD = libruntime.la
tests_tools_perf_faulty_LDFLAGS = \
	-Wl,--wrap=gaspi_write,--wrap=gaspi_read,--wrap=gaspi_notify,--wrap=gaspi_write_notify \
	-Wl,--wrap=gaspi_read_notify,--wrap=gaspi_write_list,--wrap=gaspi_read_list \
	-Wl,--wrap=gaspi_write_list_notify,--wrap=gaspi_read_list_notify,--wrap=gaspi_passive_send \
	-Wl,--wrap=gaspi_atomic_fetch_add,--wrap=gaspi_atomic_compare_swap,--wrap=gaspi_allreduce \
	-Wl,--wrap=gaspi_allreduce_user,--wrap=gaspix_broadcast,--wrap=gaspix_allgather \
	-Wl,--wrap=gaspix_allgatherv,--wrap=gaspix_alltoall,--wrap=gaspix_alltoallv

TESTS += tests/tools/perf/perf.test tests/tools/perf/verify-verbs.test
EXTRA_DIST += tests/tools/perf/perf.test tests/tools/perf/verify-verbs.test
