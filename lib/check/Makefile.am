libruntime_la_SOURCES += \
	lib/check/access.c \
	lib/check/access.h \
	lib/check/check.c \
	lib/check/check.h \
	lib/check/check_message.c \
	lib/check/check_message.h \
	lib/check/check_report.c \
	lib/check/check_report.h \
	lib/check/lateness.c \
	lib/check/lateness.h \
	lib/check/request_note.c \
	lib/check/request_note.h \
	lib/check/vector_clock.c \
	lib/check/vector_clock.h
