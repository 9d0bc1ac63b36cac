ofi_scripts = tests/gpu/ofi.test tests/transports/ofi/choice.test tests/transports/ofi/profiles.test
EXTRA_DIST += $(ofi_scripts) tests/gpu/rdma_common

if HAVE_OFI
TESTS += $(ofi_scripts)
check_PROGRAMS += tests/transports/ofi/choice
tests_transports_ofi_choice_LDADD = libruntime.la
endif
