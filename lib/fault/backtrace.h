/* GASPI_BACKTRACE: a rank that crashes says where, and then dies of its signal. */
#ifndef FARSIDE_BACKTRACE_H
#define FARSIDE_BACKTRACE_H

/* In gaspi_proc_init, once the settings are loaded. It installs the library's only signal handlers,
 * and only if that setting asks for them. */
void backtrace_open(void);

#endif
