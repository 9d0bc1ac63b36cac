# rdma-core is loaded at run time, so only its headers are needed here.
if HAVE_VERBS
AM_CPPFLAGS += $(VERBS_CFLAGS)
# For the cleanup in rdma_post.c, which runs when a thread is cancelled.
AM_CFLAGS += -fexceptions
libruntime_la_SOURCES += \
	transports/verbs/connect/cm.c \
	transports/verbs/connect/cm.h \
	transports/verbs/connect/cm_events.c \
	transports/verbs/connect/cm_events.h \
	transports/verbs/connect/control_receive.c \
	transports/verbs/connect/control_receive.h \
	transports/verbs/connect/datagram.c \
	transports/verbs/connect/datagram.h \
	transports/verbs/connect/handshake.c \
	transports/verbs/connect/handshake.h \
	transports/verbs/connect/handshake_wire.h \
	transports/verbs/connect/peer_state.c \
	transports/verbs/connect/peer_state.h \
	transports/verbs/connect/peer_task.c \
	transports/verbs/connect/peer_task.h \
	transports/verbs/control/buffer_pool.c \
	transports/verbs/control/buffer_pool.h \
	transports/verbs/control/closing.c \
	transports/verbs/control/closing.h \
	transports/verbs/control/control_send.c \
	transports/verbs/control/control_send.h \
	transports/verbs/control/qp_share.c \
	transports/verbs/control/qp_share.h \
	transports/verbs/control/verbs_peer.c \
	transports/verbs/control/verbs_peer.h \
	transports/verbs/nic/gpu_direct.c \
	transports/verbs/nic/gpu_direct.h \
	transports/verbs/nic/nic.c \
	transports/verbs/nic/nic.h \
	transports/verbs/nic/pinning.c \
	transports/verbs/nic/pinning.h \
	transports/verbs/nic/port.c \
	transports/verbs/nic/port.h \
	transports/verbs/nic/port_route.c \
	transports/verbs/nic/port_route.h \
	transports/verbs/nic/queue_pair.c \
	transports/verbs/nic/queue_pair.h \
	transports/verbs/nic/rail.c \
	transports/verbs/nic/rail.h \
	transports/verbs/nic/rdma_core.c \
	transports/verbs/nic/rdma_core.h \
	transports/verbs/nic/resolver.c \
	transports/verbs/nic/resolver.h \
	transports/verbs/nic/stall_probe.h \
	transports/verbs/nic/work_request.h \
	transports/verbs/rma/command_receive.c \
	transports/verbs/rma/command_receive.h \
	transports/verbs/rma/command_send.c \
	transports/verbs/rma/command_send.h \
	transports/verbs/rma/lane.c \
	transports/verbs/rma/lane.h \
	transports/verbs/rma/lane_state.h \
	transports/verbs/rma/link_setup.c \
	transports/verbs/rma/link_setup.h \
	transports/verbs/rma/notifier.c \
	transports/verbs/rma/notifier.h \
	transports/verbs/rma/pending_writes.c \
	transports/verbs/rma/pending_writes.h \
	transports/verbs/rma/rdma_post.c \
	transports/verbs/rma/rdma_post.h \
	transports/verbs/rma/registration.c \
	transports/verbs/rma/registration.h \
	transports/verbs/rma/send_queue.c \
	transports/verbs/rma/send_queue.h \
	transports/verbs/verbs.c \
	transports/verbs/verbs.h
endif
