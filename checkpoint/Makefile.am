libruntime_la_SOURCES += \
	checkpoint/directory.c \
	checkpoint/directory.h \
	checkpoint/format.c \
	checkpoint/format.h \
	checkpoint/part_file.c \
	checkpoint/part_file.h

EXTRA_DIST += tests/checkpoint/samples
