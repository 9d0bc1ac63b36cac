libruntime_la_SOURCES += \
	lib/coll/shrink/agreement.c \
	lib/coll/shrink/agreement.h \
	lib/coll/shrink/agreement_table.c \
	lib/coll/shrink/agreement_table.h \
	lib/coll/shrink/shrink.c
