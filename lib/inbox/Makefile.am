libruntime_la_SOURCES += \
	lib/inbox/handler.c \
	lib/inbox/handler.h \
	lib/inbox/inbox.c \
	lib/inbox/inbox.h \
	lib/inbox/packet.h
