/* The GASPI_* environment variables that tune the library and the launcher, all in one table. */
#ifndef FARSIDE_SETTINGS_H
#define FARSIDE_SETTINGS_H

#include <stdbool.h>

enum setting {
    SETTING_TRANSPORT,
    SETTING_WAIT,
    SETTING_SHM_CROSS_COPY,
    SETTING_HUGE_PAGES,
    SETTING_TCP_INTERFACE,
    SETTING_GPU_AFFINITY,
    SETTING_VERBS_DEVICE,
    SETTING_VERBS_GID_INDEX,
    SETTING_VERBS_PKEY,
    SETTING_VERBS_SL,
    SETTING_VERBS_TRAFFIC_CLASS,
    SETTING_VERBS_CONNECT,
    SETTING_VERBS_TIMEOUT,
    SETTING_VERBS_ORDER,
    SETTING_VERBS_QUEUE_PAIRS,
    SETTING_JOB_KEY,
    SETTING_HOST_TIMEOUT,
    SETTING_OFFLOAD,
    SETTING_TRACE,
    SETTING_EXPLAIN_REFUSALS,
    SETTING_BACKTRACE,
    SETTING_CHECK,
    SETTING_CHECK_SEED,
    SETTING_CHECKPOINT_DIR,
    /* The library does not read those from here on. */
    SETTING_REMOTE_SHELL,
    SETTING_LAUNCH_FAN_OUT,
    SETTING_LAUNCH_TIMEOUT,
    SETTING_ON_FAILURE,
    SETTING_PROFILE,
    SETTING_COUNT,
};

enum setting_kind { SETTING_IS_CHOICE, SETTING_IS_NUMBER, SETTING_IS_TEXT };

struct setting_definition {
    const char *name;
    enum setting_kind kind;
    bool is_secret;
    bool is_unlimited; /* a text that is not stored, but taken from the environment when needed */
    const char *fallback;
    const char *choices; /* separated by | */
    long least, most;
    const char *help;
};

extern const struct setting_definition setting_definitions[SETTING_COUNT];

/* Reads the library's. False, after a line that says what is allowed, if one has a bad value. */
bool settings_load(void);
/* The same for one. */
bool setting_load(enum setting setting);

/* A number, or the position of a choice among those listed. */
long setting_number(enum setting setting);
const char *setting_text(enum setting setting);

#endif
