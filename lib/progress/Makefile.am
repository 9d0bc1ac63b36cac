libruntime_la_SOURCES += \
	lib/progress/completion.h \
	lib/progress/deferred.h \
	lib/progress/pending.c \
	lib/progress/pending.h \
	lib/progress/progress_thread.c \
	lib/progress/progress_thread.h \
	lib/progress/waiter.c \
	lib/progress/waiter.h \
	lib/progress/worker.c \
	lib/progress/worker.h
