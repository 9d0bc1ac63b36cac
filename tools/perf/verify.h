/* `gaspi_perf --verify`: runs the checks between all pairs of ranks, and prints the report. */
#ifndef PERF_VERIFY_H
#define PERF_VERIFY_H

/* All ranks call it. Returns the exit status. */
int verify(double seconds);

#endif
