noinst_PROGRAMS += examples/hash_table examples/hello examples/heat examples/histogram \
	examples/recovery examples/transpose examples/work_sharing
EXTRA_DIST += examples/example.h examples/plate.h examples/hybrid.sbatch

noinst_PROGRAMS += examples/graph_search
examples_graph_search_LDADD = libGPI2.la
examples_graph_search_LDFLAGS = -no-install

examples_hash_table_LDADD = libGPI2.la
examples_hash_table_LDFLAGS = -no-install

examples_hello_LDADD = libGPI2.la
examples_hello_LDFLAGS = -no-install

examples_heat_LDADD = libGPI2.la
examples_heat_LDFLAGS = -no-install

examples_histogram_LDADD = libGPI2.la
examples_histogram_LDFLAGS = -no-install

examples_recovery_LDADD = libGPI2.la
examples_recovery_LDFLAGS = -no-install

examples_transpose_LDADD = libGPI2.la
examples_transpose_LDFLAGS = -no-install

examples_work_sharing_LDADD = libGPI2.la
examples_work_sharing_LDFLAGS = -no-install

noinst_PROGRAMS += examples/pipelined_cg examples/sleeping_broadcast
examples_pipelined_cg_LDADD = libGPI2.la
examples_pipelined_cg_LDFLAGS = -no-install
examples_sleeping_broadcast_LDADD = libGPI2.la
examples_sleeping_broadcast_LDFLAGS = -no-install

noinst_PROGRAMS += examples/heat_gpu
examples_heat_gpu_SOURCES = examples/cuda_driver.h examples/heat_gpu.c
examples_heat_gpu_LDADD = libGPI2.la
examples_heat_gpu_LDFLAGS = -no-install

# These need other runtimes, so their test builds them.
EXTRA_DIST += examples/tasks.h examples/heat_openmp.c examples/heat_starpu.c

# The gallery of broken programs, which its test builds as a user would.
EXTRA_DIST += examples/bugs tests/examples/near_misses.c

example_tests = tests/examples/check.test tests/examples/examples.test tests/examples/recovery.test \
	tests/examples/tasks.test
TESTS += $(example_tests)
EXTRA_DIST += $(example_tests)
