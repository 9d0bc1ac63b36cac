AC_PREREQ([2.69])
AC_INIT([Farside], [0.1.0], [], [farside])
AC_CONFIG_SRCDIR([include/GASPI.h])
AC_CONFIG_AUX_DIR([m4/aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
FARSIDE_FORTRAN_OPTION
AC_PROG_FC
AM_PROG_AR
AC_PROG_LN_S
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AS_IF([test -z "$OBJCOPY"], [AC_MSG_ERROR([objcopy is missing; install binutils])])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config's macros are missing; install pkg-config])])
PKG_PROG_PKG_CONFIG

# Both libraries are always built, from the same objects. Makefile.am makes the static one itself.
enable_shared=yes
enable_static=no
LT_INIT([disable-static])

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([feholdexcept], [m])
FARSIDE_ADD_FLAG([EXTRA_CFLAGS], [-fno-semantic-interposition])
FARSIDE_ADD_FLAG([EXTRA_CFLAGS], [-fopenmp-simd])
# On x86, gcc would clear small structures with `rep stos`, which takes 10 ns to start.
FARSIDE_ADD_FLAG([EXTRA_CFLAGS], [[-mmemset-strategy=unrolled_loop:512:noalign,libcall:-1:noalign]])
# With -flto, gcc would leave intermediate code, in which objcopy cannot hide names.
AS_CASE(["$CFLAGS"], [*-flto*], [PARTIAL_LINK_FLAGS=-flto
  AS_IF([$CC --version | grep clang >/dev/null], [],
    [PARTIAL_LINK_FLAGS="-flto -flinker-output=nolto-rel"])])
AC_SUBST([PARTIAL_LINK_FLAGS])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat warnings as errors (the default in a git checkout)])],
  [], [AS_IF([test -e "$srcdir/.git"], [enable_werror=yes], [enable_werror=no])])
AS_IF([test "$enable_werror" = yes], [EXTRA_CFLAGS="$EXTRA_CFLAGS -Werror"])

FARSIDE_FORTRAN_CHECK

FARSIDE_PACKAGE([hwloc], [HWLOC], [hwloc >= 2.1], [libhwloc-dev], [required])
FARSIDE_PACKAGE([pmix], [PMIX], [pmix >= 4.0], [libpmix-dev], [required])
# Only xxHash's header is used, so nothing links to its library or needs its directory.
rpath_without_xxhash=$RPATH_FLAGS
FARSIDE_PACKAGE([xxhash], [XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [required])
RPATH_FLAGS=$rpath_without_xxhash
FARSIDE_PACKAGE([verbs], [VERBS], [libibverbs librdmacm], [libibverbs-dev and librdmacm-dev],
  [optional])
FARSIDE_PACKAGE([ofi], [OFI], [libfabric >= 1.17], [libfabric-dev], [optional])
LDFLAGS="$LDFLAGS$RPATH_FLAGS"
AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])
AS_IF([test "$have_verbs" = yes], [AC_DEFINE([HAVE_VERBS], [1], [Build the verbs transport.])])
AM_CONDITIONAL([HAVE_OFI], [test "$have_ofi" = yes])
AS_IF([test "$have_ofi" = yes], [AC_DEFINE([HAVE_OFI], [1], [Build the ofi transport.])])

# UCC is loaded by its full name. Its directory, which may hold another rdma-core, joins no rpath.
rpath_without_ucc=$RPATH_FLAGS
FARSIDE_PACKAGE([ucc], [UCC], [ucc >= 1.3], [UCC from its sources or conda-forge], [optional])
RPATH_FLAGS=$rpath_without_ucc
AS_IF([test "$have_ucc" = yes], [UCC_LIBDIR=$farside_libdir])
AC_SUBST([UCC_LIBDIR])
AM_CONDITIONAL([HAVE_UCC], [test "$have_ucc" = yes])

# Make expands CHECK_CFLAGS only when it compiles a test.
PKG_CHECK_MODULES([CHECK], [check >= 0.11], [summary_check=yes], [
  summary_check="no (not found; on Debian install check)"
  CHECK_CFLAGS='$(error The tests need Check. Install it (on Debian: check) and configure again)'])

# A static link of libGPI2 still takes hwloc and PMIx as shared libraries: both load plug-ins, and
# distributions do not ship all that their archives need. With -l: no build system swaps them.
STATIC_LIBS=`echo "$HWLOC_LIBS $PMIX_LIBS" | sed -E 's/-l(hwloc|pmix)\b/-l:lib\1.so/g'`
AC_SUBST([STATIC_LIBS], ["$STATIC_LIBS$RPATH_FLAGS $LIBS"])
# Programs should find an installation that the loader does not know.
AS_IF([test "$prefix" != /usr], [CLIENT_RPATH='-Wl,-rpath,${libdir}'])
AC_SUBST([CLIENT_RPATH])

AC_CONFIG_FILES([Makefile GPI2.pc])
AC_OUTPUT

AS_IF([test "$silent" != yes], [cat <<END

$PACKAGE_STRING
  prefix              $prefix
  compiler            $CC $CFLAGS
  warnings as errors  $enable_werror
  hwloc               $summary_hwloc
  PMIx                $summary_pmix
  xxHash              $summary_xxhash
  shm and tcp         yes
  verbs transport     $summary_verbs
  ofi transport       $summary_ofi
  offload (UCC)       $summary_ucc
  Fortran modules     $summary_fortran
  tests (Check)       $summary_check
END
])
