/* Asks the kernel which threads of a rank may yet do something by themselves. */
#ifndef FARSIDE_LAUNCHER_ACTIVE_THREADS_H
#define FARSIDE_LAUNCHER_ACTIVE_THREADS_H

#include <sys/types.h>

/* Leaves out the library's threads, those that wait for another thread without a limit, and the
 * event loops that MPI and other libraries run. In doubt, a thread counts. */
unsigned active_threads_count(pid_t process);

#endif
