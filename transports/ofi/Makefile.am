# libfabric is loaded at run time, so only its headers are needed here.
if HAVE_OFI
AM_CPPFLAGS += $(OFI_CFLAGS)
libruntime_la_SOURCES += \
	transports/ofi/backlog.c \
	transports/ofi/backlog.h \
	transports/ofi/endpoint.c \
	transports/ofi/endpoint.h \
	transports/ofi/lane.c \
	transports/ofi/lane.h \
	transports/ofi/libfabric.c \
	transports/ofi/libfabric.h \
	transports/ofi/liveness.c \
	transports/ofi/liveness.h \
	transports/ofi/ofi.c \
	transports/ofi/polling.c \
	transports/ofi/polling.h \
	transports/ofi/provider.c \
	transports/ofi/provider.h \
	transports/ofi/receive.c \
	transports/ofi/receive.h \
	transports/ofi/send.c \
	transports/ofi/send.h \
	transports/ofi/state.h \
	transports/ofi/wire.h
endif
libruntime_la_SOURCES += transports/ofi/ofi.h
