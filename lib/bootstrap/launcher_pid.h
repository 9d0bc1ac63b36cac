/* Finds the launcher among this process's ancestors. */
#ifndef FARSIDE_BOOTSTRAP_LAUNCHER_PID_H
#define FARSIDE_BOOTSTRAP_LAUNCHER_PID_H

/* The id of the nearest ancestor that was not itself started with our value of the launcher's
 * variable, as a wrapper script is. 0 if that is process 1, or lies outside this PID namespace. */
int launcher_pid_find(const char *variable);

#endif
