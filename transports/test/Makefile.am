# libGPI2 on the test transport. It is never installed; -rpath only makes libtool build it shared.
check_LTLIBRARIES += transports/test/libGPI2.la
transports_test_libGPI2_la_LIBADD = libruntime.la
transports_test_libGPI2_la_LDFLAGS = $(libGPI2_la_LDFLAGS) -rpath /nowhere
transports_test_libGPI2_la_SOURCES = transports/test/test_transport.c
