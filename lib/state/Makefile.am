libruntime_la_SOURCES += \
	lib/state/answer.h \
	lib/state/call_site.h \
	lib/state/config.c \
	lib/state/config.h \
	lib/state/in_handler.c \
	lib/state/in_handler.h \
	lib/state/job_info.h \
	lib/state/refusal.c \
	lib/state/refusal.h \
	lib/state/runtime.c \
	lib/state/runtime.h
