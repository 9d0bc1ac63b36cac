# libfabric is loaded at run time, so only its headers are needed here.
if HAVE_OFI
AM_CPPFLAGS += $(OFI_CFLAGS)
endif
