libruntime_la_SOURCES += \
	lib/fault/abort.c \
	lib/fault/backtrace.c \
	lib/fault/backtrace.h \
	lib/fault/detector.c \
	lib/fault/detector.h \
	lib/fault/kill.c \
	lib/fault/kill.h
