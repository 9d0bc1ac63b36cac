libruntime_la_SOURCES += \
	lib/lock/claim_table.c \
	lib/lock/claim_table.h \
	lib/lock/lock.c \
	lib/lock/lock_owner.c \
	lib/lock/lock_owner.h \
	lib/lock/lock_word.h
