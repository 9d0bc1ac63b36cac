libruntime_la_SOURCES += \
	lib/net/fallback.c \
	lib/net/fallback.h \
	lib/net/message.c \
	lib/net/message.h \
	lib/net/peer.c \
	lib/net/peer.h \
	lib/net/ping.c \
	lib/net/ping.h \
	lib/net/route.c \
	lib/net/route.h \
	lib/net/rpc.c \
	lib/net/rpc.h \
	lib/net/shared_file.c \
	lib/net/shared_file.h
