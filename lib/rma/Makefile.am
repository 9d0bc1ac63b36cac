libruntime_la_SOURCES += \
	lib/rma/atomic.c \
	lib/rma/atomic.h \
	lib/rma/event.h \
	lib/rma/loan.c \
	lib/rma/loan.h \
	lib/rma/notification.c \
	lib/rma/offer.h \
	lib/rma/passive.c \
	lib/rma/passive.h \
	lib/rma/passive_send.c \
	lib/rma/post.c \
	lib/rma/post_list.c \
	lib/rma/posting.c \
	lib/rma/queue.c \
	lib/rma/queue.h \
	lib/rma/queue_table.c \
	lib/rma/queue_table.h \
	lib/rma/tags.c \
	lib/rma/tags.h \
	lib/rma/wait.c \
	lib/rma/wait.h
