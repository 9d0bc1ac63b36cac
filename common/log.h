/* Lines on stderr, for failures of the environment. */
#ifndef FARSIDE_LOG_H
#define FARSIDE_LOG_H

#include <stddef.h>

/* Names this rank in later lines. */
void log_set_rank(int rank);
/* One line, which should give the cause and the remedy. "%m" works, and errno is kept. */
__attribute__((cold, format(printf, 1, 2))) void log_line(const char *format, ...);
/* From now on the calling thread's lines go to that text instead, as far as they fit, each with a
 * newline and without its lead. NULL ends that. For one thread at a time. */
void log_capture(char *text, size_t capacity);
/* Logs the lines of such a text. */
void log_captured(const char *text);

#endif
