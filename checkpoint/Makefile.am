libruntime_la_SOURCES += \
	checkpoint/census.c \
	checkpoint/census.h \
	checkpoint/checkpoint.h \
	checkpoint/directory.c \
	checkpoint/directory.h \
	checkpoint/format.c \
	checkpoint/format.h \
	checkpoint/load.c \
	checkpoint/operation.c \
	checkpoint/operation.h \
	checkpoint/part_file.c \
	checkpoint/part_file.h \
	checkpoint/partners.c \
	checkpoint/partners.h \
	checkpoint/save.c \
	checkpoint/store.c \
	checkpoint/store.h
