/* The signals that gaspi_run can pass on to the ranks. */
#ifndef FARSIDE_LAUNCHER_SIGNAL_NAMES_H
#define FARSIDE_LAUNCHER_SIGNAL_NAMES_H

#include <stddef.h>
#include <stdint.h>

#define FORWARDABLE_NAMES "HUP, INT, QUIT, TERM, USR1, USR2, ALRM, URG, XCPU, PWR or WINCH"

/* A set of signals that can travel between hosts. */
static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

uint64_t signals_forwardable(void);
/* Takes "USR1", "sigusr1" or the number. 0 unless that signal is forwardable. */
int signal_from_name(const char *name, size_t length);

#endif
