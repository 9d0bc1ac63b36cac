libruntime_la_SOURCES += \
	lib/plan/background.c \
	lib/plan/background.h \
	lib/plan/plan.h \
	lib/plan/plan_calls.c \
	lib/plan/plan_report.c \
	lib/plan/plan_report.h \
	lib/plan/plan_table.c \
	lib/plan/plan_table.h \
	lib/plan/run.c \
	lib/plan/run.h \
	lib/plan/step_list.c \
	lib/plan/step_list.h \
	lib/plan/step_request.c \
	lib/plan/step_request.h \
	lib/plan/target_watch.c \
	lib/plan/target_watch.h
