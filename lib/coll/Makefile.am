libruntime_la_SOURCES += \
	lib/coll/algorithms/algorithms.h \
	lib/coll/algorithms/allgather.c \
	lib/coll/algorithms/alltoall.c \
	lib/coll/algorithms/broadcast.c \
	lib/coll/algorithms/gather_scatter.c \
	lib/coll/algorithms/operator_allreduce.c \
	lib/coll/algorithms/reduce.c \
	lib/coll/algorithms/reduce_scatter.c \
	lib/coll/algorithms/scan.c \
	lib/coll/calls/allreduce.c \
	lib/coll/calls/barrier.c \
	lib/coll/calls/entry.h \
	lib/coll/calls/general.c \
	lib/coll/calls/general.h \
	lib/coll/calls/mirror.c \
	lib/coll/calls/mirror.h \
	lib/coll/calls/persistent.c \
	lib/coll/calls/persistent.h \
	lib/coll/calls/buffer_layout.c \
	lib/coll/calls/buffer_layout.h \
	lib/coll/calls/segment_create.c \
	lib/coll/calls/transfers.c \
	lib/coll/channel.h \
	lib/coll/collective.c \
	lib/coll/collective.h \
	lib/coll/engine/advance.c \
	lib/coll/engine/advance.h \
	lib/coll/engine/engine.c \
	lib/coll/engine/engine.h \
	lib/coll/engine/flow.c \
	lib/coll/engine/flow.h \
	lib/coll/engine/network.c \
	lib/coll/engine/network.h \
	lib/coll/engine/revocation.c \
	lib/coll/engine/revocation.h \
	lib/coll/engine/round.c \
	lib/coll/engine/round.h \
	lib/coll/engine/staging.c \
	lib/coll/engine/staging.h \
	lib/coll/engine/stall.c \
	lib/coll/engine/stall.h \
	lib/coll/group.c \
	lib/coll/group.h \
	lib/coll/node/combine_tree.c \
	lib/coll/node/combine_tree.h \
	lib/coll/node/copy_way.c \
	lib/coll/node/copy_way.h \
	lib/coll/node/node_area.c \
	lib/coll/node/node_area.h \
	lib/coll/node/node_ring.c \
	lib/coll/node/node_ring.h \
	lib/coll/node/node_setup.c \
	lib/coll/node/node_setup.h \
	lib/coll/node/node_step.c \
	lib/coll/node/node_step.h \
	lib/coll/node/ring_reader.c \
	lib/coll/node/ring_state.h \
	lib/coll/reducer.c \
	lib/coll/reducer.h \
	lib/coll/schedule.c \
	lib/coll/schedule.h \
	lib/coll/signature.c \
	lib/coll/signature.h \
	lib/coll/team.c \
	lib/coll/team.h \
	lib/coll/ucc/offload.c \
	lib/coll/ucc/offload.h \
	lib/coll/ucc/offload_team.h \
	lib/coll/unexpected_queue.c \
	lib/coll/unexpected_queue.h

# UCC is loaded at run time. Only these files see its prefix, which may hold another rdma-core.
if HAVE_UCC
noinst_LTLIBRARIES += liboffload.la
libruntime_la_LIBADD += liboffload.la
liboffload_la_CPPFLAGS = $(AM_CPPFLAGS) $(UCC_CFLAGS) -DUCC_LIBDIR='"$(UCC_LIBDIR)"'
liboffload_la_SOURCES = \
	lib/coll/ucc/offload_team.c \
	lib/coll/ucc/ucc_library.c \
	lib/coll/ucc/ucc_library.h
else
libruntime_la_SOURCES += lib/coll/ucc/without_ucc.c
endif
