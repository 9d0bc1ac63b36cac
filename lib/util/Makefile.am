libruntime_la_SOURCES += \
	lib/util/control_group.c \
	lib/util/control_group.h \
	lib/util/cross_copy.c \
	lib/util/cross_copy.h \
	lib/util/futex_event.c \
	lib/util/futex_event.h \
	lib/util/host_memory.c \
	lib/util/host_memory.h \
	lib/util/kernel.c \
	lib/util/kernel.h \
	lib/util/observer.h \
	lib/util/rcu.c \
	lib/util/rcu.h \
	lib/util/rdma_device.c \
	lib/util/rdma_device.h \
	lib/util/remote_access.h \
	lib/util/sanitizer.c \
	lib/util/sanitizer.h \
	lib/util/source_line.c \
	lib/util/source_line.h \
	lib/util/spinlock.c \
	lib/util/spinlock.h \
	lib/util/thread.c \
	lib/util/thread.h
