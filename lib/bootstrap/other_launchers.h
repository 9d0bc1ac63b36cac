/* Recognises the tasks of launchers that offer neither PMIx nor PMI-1. Each of several would
 * otherwise run as rank 0 of 1, and compute a wrong result. */
#ifndef FARSIDE_BOOTSTRAP_OTHER_LAUNCHERS_H
#define FARSIDE_BOOTSTRAP_OTHER_LAUNCHERS_H

/* The variable by which this process is, or may be, one of several tasks. NULL if there is none. */
const char *other_launcher_variable(void);

#endif
