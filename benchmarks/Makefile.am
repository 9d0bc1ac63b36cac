noinst_PROGRAMS += benchmarks/host benchmarks/death benchmarks/events
noinst_HEADERS += benchmarks/measure.h
benchmarks_events_LDADD = libGPI2.la
benchmarks_events_LDFLAGS = -no-install
benchmarks_host_LDADD = libGPI2.la
benchmarks_host_LDFLAGS = -no-install
benchmarks_death_LDADD = libGPI2.la
benchmarks_death_LDFLAGS = -no-install

# These build their own programs, against an installation and against Open MPI.
EXTRA_DIST += \
	benchmarks/copies.c \
	benchmarks/cost benchmarks/cost.c \
	benchmarks/crowd benchmarks/crowd.c \
	benchmarks/launch \
	benchmarks/launch-growth \
	benchmarks/ofi.py \
	benchmarks/plot \
	benchmarks/programs \
	benchmarks/wide benchmarks/wide.c benchmarks/wide_gaspi.h benchmarks/wide_mpi.h \
	benchmarks/yardstick benchmarks/yardstick.c \
	benchmarks/with_bare.h benchmarks/with_gaspi.h benchmarks/with_mpi.h benchmarks/with_shmem.h

# Or make would compile each of these scripts from the C file of its name, if that is newer.
benchmarks/cost benchmarks/crowd benchmarks/wide benchmarks/yardstick: ;

noinst_PROGRAMS += benchmarks/calls
benchmarks_calls_LDADD = libGPI2.la
benchmarks_calls_LDFLAGS = -no-install

noinst_PROGRAMS += benchmarks/file_segments
benchmarks_file_segments_LDADD = libGPI2.la
benchmarks_file_segments_LDFLAGS = -no-install

noinst_PROGRAMS += benchmarks/plans
benchmarks_plans_LDADD = libGPI2.la
benchmarks_plans_LDFLAGS = -no-install

noinst_PROGRAMS += benchmarks/checkpoint
benchmarks_checkpoint_LDADD = libGPI2.la
benchmarks_checkpoint_LDFLAGS = -no-install
