tools_common = tools/command.c tools/command.h tools/escape.c tools/escape.h

bin_PROGRAMS += gaspi_info
gaspi_info_SOURCES = $(tools_common) \
	tools/info.c \
	tools/info.h \
	tools/info_gpus.c \
	tools/info_settings.c \
	tools/info_trial.c
gaspi_info_LDADD = libruntime.la

bin_PROGRAMS += gaspi_logger
gaspi_logger_SOURCES = $(tools_common) lib/runtime/logger.h tools/gaspi_logger.c
gaspi_logger_LDADD = libruntime.la

bin_PROGRAMS += gaspi_cleanup
gaspi_cleanup_SOURCES = $(tools_common) tools/gaspi_cleanup.c tools/orphans.c tools/orphans.h
gaspi_cleanup_LDADD = liblauncher.la

tools_tests = \
	tests/tools/cleanup.test \
	tests/tools/info-verbs.test \
	tests/tools/info.test \
	tests/tools/logger.test
TESTS += $(tools_tests)
EXTRA_DIST += $(tools_tests)

check_PROGRAMS += tests/tools/print_line
tests_tools_print_line_LDADD = libGPI2.la
tests_tools_print_line_LDFLAGS = -no-install
