# One Makefile for the whole tree. Each directory adds to the lists below from its own fragment.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/include -Igenerated $(HWLOC_CFLAGS) $(PMIX_CFLAGS) \
	$(XXHASH_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -Wall -Wextra -Wconversion $(EXTRA_CFLAGS)

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
TESTS =
AM_TESTS_ENVIRONMENT =
EXTRA_DIST = CHANGELOG.md README.md docs quickstart lib/libGPI2.map
BUILT_SOURCES =
CLEANFILES = libGPI2.a $(BUILT_SOURCES)
noinst_HEADERS =

# Only all, check and install make these first. Use this before any other target in a new build.
.PHONY: built-sources
built-sources: $(BUILT_SOURCES)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = GPI2.pc

# The whole runtime with its internal names visible, which unit tests link to.
noinst_LTLIBRARIES = libruntime.la
libruntime_la_SOURCES =
libruntime_la_LIBADD = $(HWLOC_LIBS) $(PMIX_LIBS)

lib_LTLIBRARIES = libGPI2.la
libGPI2_la_SOURCES =
libGPI2_la_LIBADD = libruntime.la
# Never unloaded, since threads that end call back into it.
libGPI2_la_LDFLAGS = -version-info 0:0:0 -Wl,--version-script=$(srcdir)/lib/libGPI2.map -Wl,-z,nodelete
EXTRA_libGPI2_la_DEPENDENCIES = lib/libGPI2.map

# Internal names have no prefix. The archive is therefore one object, in which they are local.
archiveexecdir = $(libdir)
archiveexec_DATA = libGPI2.a
partial_link = $(CC) $(PARTIAL_LINK_FLAGS) -r -nostdlib
whole = -Wl,--whole-archive
not_whole = -Wl,--no-whole-archive
keep_public = --wildcard -G 'gaspi_*' -G 'pgaspi_*' -G 'gaspix_*' -G 'farside_fortran_*'
# The linker could drop a section group for the program's copy, which local names would not reach.
keep_public += -R .group
libGPI2.a: libruntime.la
	$(AM_V_GEN)$(partial_link) -o GPI2.o $(whole) .libs/libruntime.a $(not_whole)
	$(AM_V_at)$(OBJCOPY) $(keep_public) GPI2.o
	$(AM_V_at)rm -f $@ && $(AR) crs $@ GPI2.o && rm GPI2.o

# libGPI2 always checks its arguments, so it is the debug library too. Build systems look for GPI-2
# in lib64. Our link there starts with "./", so that uninstalling never takes the system's own.
lib64 = $(exec_prefix)/lib64
lib64_target = `echo "$(libdir)" | sed 's|^$(exec_prefix)/|./|'`

install-exec-hook:
	for suffix in a so so.0; do \
		rm -f "$(DESTDIR)$(libdir)/libGPI2-dbg.$$suffix" && \
		$(LN_S) libGPI2.$$suffix "$(DESTDIR)$(libdir)/libGPI2-dbg.$$suffix" || exit; \
	done
	target=$(lib64_target); \
	if test -e "$(DESTDIR)$(lib64)" || test -h "$(DESTDIR)$(lib64)"; then :; \
	elif test -e "$(lib64)" && test "`readlink "$(lib64)"`" != "$$target"; then :; \
	else case $$target in ./*) $(LN_S) "$$target" "$(DESTDIR)$(lib64)";; esac; fi

uninstall-hook:
	for suffix in a so so.0; do rm -f "$(DESTDIR)$(libdir)/libGPI2-dbg.$$suffix"; done
	target=$(lib64_target); \
	case $$target in ./*) \
		test "`readlink "$(DESTDIR)$(lib64)"`" != "$$target" || rm "$(DESTDIR)$(lib64)";; \
	esac

include include/Makefile.am
include common/Makefile.am
include lib/util/Makefile.am
include lib/state/Makefile.am
include lib/gpu/Makefile.am
include lib/progress/Makefile.am
include lib/socket/Makefile.am
include lib/seam/Makefile.am
include transports/Makefile.am
include transports/verbs/Makefile.am
include transports/ofi/Makefile.am
include transports/test/Makefile.am
include lib/bootstrap/Makefile.am
include lib/net/Makefile.am
include lib/fault/Makefile.am
include lib/memory/Makefile.am
include lib/check/Makefile.am
include lib/rma/Makefile.am
include lib/inbox/Makefile.am
include lib/lock/Makefile.am
include lib/events/Makefile.am
include lib/coll/Makefile.am
include lib/coll/shrink/Makefile.am
include lib/plan/Makefile.am
include checkpoint/Makefile.am
include lib/runtime/Makefile.am
include launcher/Makefile.am
include fortran/Makefile.am
include tools/Makefile.am
include tools/perf/Makefile.am
include stats/Makefile.am
include cmake/Makefile.am
include packaging/Makefile.am
include man/Makefile.am
include examples/Makefile.am
include benchmarks/Makefile.am
include tests/Makefile.am
