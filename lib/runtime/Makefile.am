libruntime_la_SOURCES += \
	lib/runtime/affinity.c \
	lib/runtime/affinity.h \
	lib/runtime/error.c \
	lib/runtime/logger.h \
	lib/runtime/print.c \
	lib/runtime/process.c \
	lib/runtime/shutdown.c \
	lib/runtime/shutdown.h \
	lib/runtime/statistics.c \
	lib/runtime/statistics.h \
	lib/runtime/threads.c \
	lib/runtime/time.c \
	lib/runtime/wait_details.c \
	lib/runtime/wait_details.h \
	lib/runtime/wait_reason.c \
	lib/runtime/wait_reason.h
