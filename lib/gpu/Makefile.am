libruntime_la_SOURCES += \
	lib/gpu/gpu.h
