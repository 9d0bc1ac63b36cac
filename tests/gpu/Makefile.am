EXTRA_DIST += tests/gpu/common tests/gpu/controls.h tests/gpu/device_memory.h

check_LTLIBRARIES += tests/gpu/model/libmodel.la
tests_gpu_model_libmodel_la_SOURCES = \
	tests/gpu/model/card.c \
	tests/gpu/model/controls.c \
	tests/gpu/model/devices.c \
	tests/gpu/model/entry.c \
	tests/gpu/model/ipc.c \
	tests/gpu/model/memory.c \
	tests/gpu/model/model.h \
	tests/gpu/model/streams.c \
	tests/gpu/model/vmm.c

# Without -rpath, libtool would build no shared object.
stand_in_flags = -shared -rpath $(abs_builddir) -Wl,-z,nodelete \
	-export-symbols-regex '^(cu[A-Z]|hip[A-Z]|hsa_|gpu_stand_in)'

check_LTLIBRARIES += tests/gpu/cuda/libcuda.la
tests_gpu_cuda_libcuda_la_SOURCES = tests/gpu/cuda/cuda.c tests/gpu/cuda/kernels.c
tests_gpu_cuda_libcuda_la_LIBADD = tests/gpu/model/libmodel.la
tests_gpu_cuda_libcuda_la_LDFLAGS = $(stand_in_flags) -version-info 1

check_LTLIBRARIES += tests/gpu/hip/libamdhip64.la
tests_gpu_hip_libamdhip64_la_SOURCES = tests/gpu/hip/hip.c
tests_gpu_hip_libamdhip64_la_LIBADD = tests/gpu/model/libmodel.la
tests_gpu_hip_libamdhip64_la_LDFLAGS = $(stand_in_flags) -version-info 6

TESTS += tests/gpu/prototypes.test
EXTRA_DIST += tests/gpu/prototypes.test tests/gpu/prototypes.c

TESTS += tests/gpu/suite.test
EXTRA_DIST += tests/gpu/suite.test

check_PROGRAMS += tests/gpu/self
tests_gpu_self_LDADD = libruntime.la
TESTS += tests/gpu/self.test
EXTRA_DIST += tests/gpu/self.test

TESTS += tests/gpu/example.test tests/gpu/ptxas.test tests/gpu/tools.test
EXTRA_DIST += tests/gpu/example.test tests/gpu/ptxas.test tests/gpu/tools.test tests/gpu/two_gpus.xml
