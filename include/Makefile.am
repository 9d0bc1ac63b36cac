include_HEADERS = \
	include/GASPI.h \
	include/GASPIX_Collectives.h \
	include/GASPIX_Events.h \
	include/GASPIX_Messages.h \
	include/GASPIX_Plans.h \
	include/GASPIX_RMA.h \
	include/GASPIX_Recovery.h \
	include/GASPIX_types.h \
	include/GASPI_Ext.h \
	include/GASPI_Lowlevel.h \
	include/GASPI_Threads.h \
	include/GASPI_types.h \
	include/GPI2_VERSION.h
nodist_include_HEADERS = generated/PGASPI.h
BUILT_SOURCES += generated/PGASPI.h
EXTRA_DIST += include/prototypes.awk include/pgaspi.awk

# The functions of these headers have a profiling name in PGASPI.h, and a Fortran interface.
gpi2_headers = $(srcdir)/include/GASPI.h $(srcdir)/include/GASPI_Ext.h
from_prototypes = $(AM_V_GEN)$(MKDIR_P) $(@D) && LC_ALL=C $(AWK) -f $(srcdir)/include/prototypes.awk
into_target = >$@.tmp && mv $@.tmp $@

generated/PGASPI.h: include/prototypes.awk include/pgaspi.awk $(gpi2_headers)
	$(from_prototypes) -f $(srcdir)/include/pgaspi.awk $(gpi2_headers) $(into_target)
