EXTRA_DIST += tests/transports/ofi/shim-self.test tests/transports/ofi/shim/common \
	tests/transports/ofi/shim/libfabric.map

if HAVE_OFI
check_LTLIBRARIES += tests/transports/ofi/shim/libfabric.la
tests_transports_ofi_shim_libfabric_la_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS) \
	-DREAL_LIBFABRIC="\"`$(PKG_CONFIG) --variable=libdir libfabric`/libfabric.so.1\""
# Without -rpath, libtool would build no shared object. Once unloaded, the shim would leave its
# soname to the real library.
tests_transports_ofi_shim_libfabric_la_LDFLAGS = -shared -version-info 1 -rpath $(abs_builddir) \
	-Wl,-z,nodelete -Wl,--version-script=$(srcdir)/tests/transports/ofi/shim/libfabric.map
tests_transports_ofi_shim_libfabric_la_SOURCES = \
	tests/transports/gpu_log.c \
	tests/transports/gpu_log.h \
	tests/transports/ofi/shim/av.c \
	tests/transports/ofi/shim/carrier.c \
	tests/transports/ofi/shim/cq.c \
	tests/transports/ofi/shim/domain.c \
	tests/transports/ofi/shim/endpoint.c \
	tests/transports/ofi/shim/info.c \
	tests/transports/ofi/shim/initiator.c \
	tests/transports/ofi/shim/library.c \
	tests/transports/ofi/shim/posts.c \
	tests/transports/ofi/shim/profiles.c \
	tests/transports/ofi/shim/regions.c \
	tests/transports/ofi/shim/shim.h \
	tests/transports/ofi/shim/support.c \
	tests/transports/ofi/shim/target.c

TESTS += tests/transports/ofi/shim-self.test
check_PROGRAMS += tests/transports/ofi/shim/client
tests_transports_ofi_shim_client_CPPFLAGS = $(AM_CPPFLAGS) $(OFI_CFLAGS)
endif
