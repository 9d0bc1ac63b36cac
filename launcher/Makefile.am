bin_PROGRAMS += gaspi_run
gaspi_run_SOURCES = launcher/main.c launcher/pmix/workarounds.c launcher/pmix/workarounds.h
gaspi_run_LDADD = liblauncher.la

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
	launcher/job/record_exchange.c \
	launcher/job/record_exchange.h \
	launcher/job/status_query.c \
	launcher/job/status_query.h \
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
	launcher/node/agent.c \
	launcher/node/agent.h \
	launcher/node/binding.c \
	launcher/node/binding.h \
	launcher/node/clients.c \
	launcher/node/clients.h \
	launcher/node/environment.c \
	launcher/node/environment.h \
	launcher/node/program.c \
	launcher/node/program.h \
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
	launcher/plan/slurm.c \
	launcher/plan/slurm.h \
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
	launcher/util/reaper.c \
	launcher/util/reaper.h \
	launcher/util/rlimits.c \
	launcher/util/rlimits.h \
	launcher/util/variables.c \
	launcher/util/variables.h
