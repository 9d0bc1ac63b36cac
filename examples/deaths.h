/* For an example that outlives ranks: staging their deaths, and calls that a death may fail. */
#ifndef DEATHS_H
#define DEATHS_H

#include <signal.h>
#include <stdbool.h>

#include "example.h"

/* As MUST, but GASPI_ERROR only sets `has_failed`. From then on the calls are skipped. */
#define TRY(call) (has_failed ? (void)0 : note_status(call, #call, __FILE__, __LINE__))

static bool has_failed;

static inline void note_status(gaspi_return_t status, const char *call, const char *file, int line)
{
    has_failed = status == GASPI_ERROR;
    if (!has_failed)
        must(status, call, file, line);
}

static inline void require(bool condition, const char *complaint)
{
    if (condition)
        return;
    (void)fprintf(stderr, "%s\n", complaint);
    exit(EXIT_FAILURE);
}

/* Reads the arguments RANK:STEP from that position on. Gives 0 if this rank is to live. */
static inline size_t step_of_death(int argc, char **argv, int position, size_t rank, size_t ranks)
{
    size_t own = 0;
    for (; position < argc; position++) {
        char *end;
        size_t victim = strtoul(argv[position], &end, 10);
        size_t step = *end == ':' ? strtoul(end + 1, &end, 10) : 0;
        require(!*end && step && victim < ranks,
                "name a death as RANK:STEP, with steps counting from 1");
        if (victim == rank)
            own = step;
    }
    return own;
}

static inline void die_if(bool is_due)
{
    if (is_due)
        (void)raise(SIGKILL);
}

#endif
