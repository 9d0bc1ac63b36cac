# These need no Fortran compiler. With them, a user can compile the modules with any.
libruntime_la_SOURCES += fortran/shims.c
include_HEADERS += fortran/GASPI_C_BINDING.f90 fortran/GASPI_types.f90
generated_modules = generated/GASPI.f90 generated/GASPI_Ext.f90 generated/GASPIX.f90
nodist_include_HEADERS += $(generated_modules)
BUILT_SOURCES += $(generated_modules) generated/fortran_shims.h

# What the module GASPIX has. A header follows those whose types it uses.
extension_headers = \
	$(srcdir)/include/GASPI_Lowlevel.h \
	$(srcdir)/include/GASPIX_types.h \
	$(srcdir)/include/GASPIX_Collectives.h \
	$(srcdir)/include/GASPIX_Events.h \
	$(srcdir)/include/GASPIX_RMA.h \
	$(srcdir)/include/GASPIX_Messages.h \
	$(srcdir)/include/GASPIX_Plans.h \
	$(srcdir)/include/GASPIX_Recovery.h

binding_sources = include/prototypes.awk fortran/bindings.awk fortran/types.awk \
	fortran/argument_names.txt
EXTRA_DIST += $(binding_sources)
bindings = $(from_prototypes) -f $(srcdir)/fortran/bindings.awk -f $(srcdir)/fortran/types.awk \
	$(srcdir)/fortran/argument_names.txt

generated/GASPI.f90: $(binding_sources) include/GASPI.h
	$(bindings) module=GASPI $(srcdir)/include/GASPI.h $(into_target)
generated/GASPI_Ext.f90: $(binding_sources) include/GASPI_Ext.h
	$(bindings) module=GASPI_Ext $(srcdir)/include/GASPI_Ext.h $(into_target)
generated/GASPIX.f90: $(binding_sources) $(extension_headers)
	$(bindings) module=GASPIX $(extension_headers) $(into_target)
generated/fortran_shims.h: $(binding_sources) $(gpi2_headers) $(extension_headers)
	$(bindings) $(gpi2_headers) $(extension_headers) $(into_target)

TESTS += tests/fortran/fortran.test
EXTRA_DIST += tests/fortran/fortran.test

if HAVE_FORTRAN
AM_FCFLAGS = -Ifortran $(EXTRA_FCFLAGS)
AM_TESTS_ENVIRONMENT += export FORTRAN='$(FC) $(FCFLAGS)';

fortran_modules = \
	fortran/gaspi.mod \
	fortran/gaspi_c_binding.mod \
	fortran/gaspi_ext.mod \
	fortran/gaspi_types.mod \
	fortran/gaspix.mod
nodist_include_HEADERS += $(fortran_modules)
CLEANFILES += $(fortran_modules)

# Compilers write a module into the current directory, and leave an unchanged one alone.
compile_module = $(AM_V_FC)source=`readlink -f "$<"` && $(MKDIR_P) fortran && cd fortran && \
	$(FC) $(EXTRA_FCFLAGS) $(FCFLAGS) -c -o $(@F).o "$$source" && rm $(@F).o && touch $(@F)

fortran/gaspi_types.mod: fortran/GASPI_types.f90
	$(compile_module)
fortran/gaspi.mod: generated/GASPI.f90 fortran/gaspi_types.mod
	$(compile_module)
fortran/gaspi_ext.mod: generated/GASPI_Ext.f90 fortran/gaspi_types.mod
	$(compile_module)
fortran/gaspi_c_binding.mod: fortran/GASPI_C_BINDING.f90 fortran/gaspi.mod
	$(compile_module)
fortran/gaspix.mod: generated/GASPIX.f90 fortran/gaspi.mod
	$(compile_module)

noinst_PROGRAMS += examples/ring
examples_ring_SOURCES = examples/ring.f90
examples_ring_LDADD = libGPI2.la
examples_ring_LDFLAGS = -no-install

check_PROGRAMS += tests/fortran/calls
tests_fortran_calls_SOURCES = tests/fortran/checks.inc tests/fortran/calls.f90 tests/fortran/profiler.c
tests_fortran_calls_LDADD = libGPI2.la
# With lazy binding, the loader can tell which functions were really called.
tests_fortran_calls_LDFLAGS = -no-install -Wl,-z,lazy

check_PROGRAMS += tests/fortran/extensions
tests_fortran_extensions_SOURCES = tests/fortran/checks.inc tests/fortran/extensions.f90 tests/fortran/layouts.c
tests_fortran_extensions_LDADD = libGPI2.la
tests_fortran_extensions_LDFLAGS = $(tests_fortran_calls_LDFLAGS)
$(tests_fortran_calls_OBJECTS) $(tests_fortran_extensions_OBJECTS): tests/fortran/checks.inc

$(examples_ring_OBJECTS) $(tests_fortran_calls_OBJECTS) $(tests_fortran_extensions_OBJECTS): \
	$(fortran_modules)
endif
