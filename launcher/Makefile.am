bin_PROGRAMS += gaspi_run
gaspi_run_SOURCES = launcher/main.c launcher/pmix/workarounds.c launcher/pmix/workarounds.h
gaspi_run_LDADD = liblauncher.la

# Where --profile looks for libGPI2-stats. Only make knows the final directories.
BUILT_SOURCES += generated/libdir.h
generated/libdir.h: Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && libdir="$(libdir)" && \
		printf '#define LIBDIR "%s"\n#define LIBDIR_IN_PREFIX "%s"\n' \
		"$$libdir" "$${libdir#"$(exec_prefix)"/}" $(into_target)

# The rest, which unit tests link to.
noinst_LTLIBRARIES += liblauncher.la
liblauncher_la_LIBADD = libruntime.la
liblauncher_la_SOURCES = \
	launcher/io/input.c \
	launcher/io/input.h \
	launcher/io/lines.c \
	launcher/io/lines.h \
	launcher/io/output.c \
	launcher/io/output.h \
	launcher/io/output_files.c \
	launcher/io/output_files.h \
	launcher/io/rank_pipes.c \
	launcher/io/rank_pipes.h \
	launcher/io/relay.c \
	launcher/io/relay.h \
	launcher/job/fences.c \
	launcher/job/fences.h \
	launcher/job/head_node.c \
	launcher/job/head_node.h \
	launcher/job/policy.c \
	launcher/job/policy.h \
	launcher/job/profile_report.c \
	launcher/job/profile_report.h \
	launcher/job/record_exchange.c \
	launcher/job/record_exchange.h \
	launcher/job/signal_relay.c \
	launcher/job/signal_relay.h \
	launcher/job/status_entry.h \
	launcher/job/status_fold.c \
	launcher/job/status_fold.h \
	launcher/job/status_query.c \
	launcher/job/status_query.h \
	launcher/job/stuck_job.c \
	launcher/job/stuck_job.h \
	launcher/job/wait_graph.c \
	launcher/job/wait_graph.h \
	launcher/job/wireup.c \
	launcher/job/wireup.h \
	launcher/net/bufio.c \
	launcher/net/bufio.h \
	launcher/net/child_link.c \
	launcher/net/child_link.h \
	launcher/net/delivery.c \
	launcher/net/delivery.h \
	launcher/net/heartbeat.c \
	launcher/net/heartbeat.h \
	launcher/net/login.c \
	launcher/net/login.h \
	launcher/net/packet.c \
	launcher/net/packet.h \
	launcher/net/parent_link.c \
	launcher/net/parent_link.h \
	launcher/net/remote_shell.c \
	launcher/net/remote_shell.h \
	launcher/net/router.c \
	launcher/net/router.h \
	launcher/node/active_threads.c \
	launcher/node/active_threads.h \
	launcher/node/agent.c \
	launcher/node/agent.h \
	launcher/node/binding.c \
	launcher/node/binding.h \
	launcher/node/clients.c \
	launcher/node/clients.h \
	launcher/node/cpu_masks.c \
	launcher/node/cpu_masks.h \
	launcher/node/environment.c \
	launcher/node/environment.h \
	launcher/node/program.c \
	launcher/node/program.h \
	launcher/node/rank_profile.c \
	launcher/node/rank_profile.h \
	launcher/node/rank_status.c \
	launcher/node/rank_status.h \
	launcher/node/remote_daemon.c \
	launcher/node/remote_daemon.h \
	launcher/node/spawn.c \
	launcher/node/spawn.h \
	launcher/node/subagent.c \
	launcher/node/subagent.h \
	launcher/plan/cmd_line.c \
	launcher/plan/cmd_line.h \
	launcher/plan/job_tag.c \
	launcher/plan/job_tag.h \
	launcher/plan/placement.c \
	launcher/plan/placement.h \
	launcher/plan/plan.c \
	launcher/plan/plan.h \
	launcher/plan/plan_make.c \
	launcher/plan/plan_make.h \
	launcher/plan/preload.c \
	launcher/plan/preload.h \
	launcher/plan/slingshot.c \
	launcher/plan/slingshot.h \
	launcher/plan/slurm.c \
	launcher/plan/slurm.h \
	launcher/pmi/kvs.c \
	launcher/pmi/kvs.h \
	launcher/pmi/pmi_server.c \
	launcher/pmi/pmi_server.h \
	launcher/pmi/process_mapping.c \
	launcher/pmi/process_mapping.h \
	launcher/pmix/modex.c \
	launcher/pmix/modex.h \
	launcher/pmix/nspace.c \
	launcher/pmix/nspace.h \
	launcher/pmix/server.c \
	launcher/pmix/server.h \
	launcher/util/argv.c \
	launcher/util/argv.h \
	launcher/util/descendants.c \
	launcher/util/descendants.h \
	launcher/util/fatal.c \
	launcher/util/fatal.h \
	launcher/util/ranges.c \
	launcher/util/ranges.h \
	launcher/util/reaper.c \
	launcher/util/reaper.h \
	launcher/util/signal_names.c \
	launcher/util/signal_names.h \
	launcher/util/signal_witness.c \
	launcher/util/signal_witness.h \
	launcher/util/rlimits.c \
	launcher/util/rlimits.h \
	launcher/util/variables.c \
	launcher/util/variables.h
