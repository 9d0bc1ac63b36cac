libruntime_la_SOURCES += \
	lib/gpu/call.c \
	lib/gpu/call.h \
	lib/gpu/copy.c \
	lib/gpu/cuda.c \
	lib/gpu/cuda_api.h \
	lib/gpu/device.c \
	lib/gpu/driver.h \
	lib/gpu/gpu.h \
	lib/gpu/hip.c \
	lib/gpu/hip_api.h \
	lib/gpu/ipc.c \
	lib/gpu/loader.c \
	lib/gpu/loader.h \
	lib/gpu/memory.c \
	lib/gpu/rdma.c \
	lib/gpu/vendors.h
