libruntime_la_SOURCES += \
	lib/seam/command.c \
	lib/seam/command.h \
	lib/seam/command_target.c \
	lib/seam/command_target.h \
	lib/seam/descriptor.c \
	lib/seam/descriptor.h \
	lib/seam/notifications.c \
	lib/seam/notifications.h \
	lib/seam/request.c \
	lib/seam/request.h \
	lib/seam/shape.c \
	lib/seam/shape.h \
	lib/seam/stripe.c \
	lib/seam/stripe.h \
	lib/seam/transport.c \
	lib/seam/transport.h
