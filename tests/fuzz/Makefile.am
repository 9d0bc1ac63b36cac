TESTS += tests/fuzz/replay.test
EXTRA_DIST += tests/fuzz/inputs tests/fuzz/replay.test tests/fuzz/run
check_PROGRAMS += \
	tests/fuzz/checkpoint \
	tests/fuzz/commands \
	tests/fuzz/frames \
	tests/fuzz/handshake \
	tests/fuzz/machinefile \
	tests/fuzz/messages \
	tests/fuzz/packets \
	tests/fuzz/plan \
	tests/fuzz/rendezvous

fuzz_common = tests/fuzz/fuzz.h tests/fuzz/replay.c
fuzz_progress = tests/fuzz/fake_progress.c tests/fuzz/fake_progress.h
fuzz_commands = tests/fuzz/command_model.c tests/fuzz/command_model.h
fuzz_locks = tests/fuzz/lock_model.c tests/fuzz/lock_model.h

tests_fuzz_checkpoint_SOURCES = tests/fuzz/checkpoint.c $(fuzz_common)
tests_fuzz_checkpoint_LDADD = libruntime.la
tests_fuzz_commands_SOURCES = tests/fuzz/commands.c $(fuzz_common) $(fuzz_commands)
tests_fuzz_commands_LDADD = libruntime.la
tests_fuzz_frames_SOURCES = tests/fuzz/frames.c $(fuzz_common) $(fuzz_progress) $(fuzz_commands)
tests_fuzz_frames_LDADD = libruntime.la
tests_fuzz_handshake_SOURCES = tests/fuzz/handshake.c $(fuzz_common) $(fuzz_progress)
tests_fuzz_handshake_LDADD = libruntime.la
tests_fuzz_machinefile_SOURCES = tests/fuzz/machinefile.c $(fuzz_common)
tests_fuzz_machinefile_LDADD = libruntime.la
tests_fuzz_messages_SOURCES = tests/fuzz/messages.c $(fuzz_common) $(fuzz_progress) $(fuzz_locks)
tests_fuzz_messages_LDADD = libruntime.la
tests_fuzz_messages_LDFLAGS = \
	-Wl,--wrap=bootstrap_announce_kill \
	-Wl,--wrap=bootstrap_is_complete \
	-Wl,--wrap=bootstrap_join \
	-Wl,--wrap=bootstrap_publish \
	-Wl,--wrap=bootstrap_report_ends
tests_fuzz_packets_SOURCES = tests/fuzz/packets.c $(fuzz_common)
tests_fuzz_packets_LDADD = liblauncher.la
tests_fuzz_rendezvous_SOURCES = tests/fuzz/rendezvous.c $(fuzz_common)
tests_fuzz_rendezvous_LDADD = libruntime.la
tests_fuzz_plan_SOURCES = tests/fuzz/plan.c $(fuzz_common)
tests_fuzz_plan_LDADD = liblauncher.la

FUZZ_SECONDS = 60
.PHONY: fuzz
fuzz:
	$(srcdir)/tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ_TARGETS)
