libruntime_la_SOURCES += \
	lib/memory/annotations.c \
	lib/memory/annotations.h \
	lib/memory/attachment.c \
	lib/memory/attachment.h \
	lib/memory/file/backing_file.c \
	lib/memory/file/backing_file.h \
	lib/memory/file/file_open.c \
	lib/memory/file/file_sync.c \
	lib/memory/file/file_sync.h \
	lib/memory/file/file_table.c \
	lib/memory/file/file_table.h \
	lib/memory/copier.c \
	lib/memory/copier.h \
	lib/memory/gpu_export.c \
	lib/memory/gpu_export.h \
	lib/memory/gpu_import.c \
	lib/memory/gpu_import.h \
	lib/memory/huge_pages.c \
	lib/memory/huge_pages.h \
	lib/memory/region.c \
	lib/memory/region.h \
	lib/memory/remote_segment.c \
	lib/memory/remote_segment.h \
	lib/memory/segment.c \
	lib/memory/segment.h \
	lib/memory/segment_query.c
