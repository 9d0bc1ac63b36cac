/* The command line of gaspi_perf. */
#ifndef PERF_OPTIONS_H
#define PERF_OPTIONS_H

#include "tools/perf/test.h"

enum { LIST_MAX = 128, PEER_LAST = -1 };

struct number_list {
    size_t values[LIST_MAX];
    unsigned count;
    size_t largest;
};

struct options {
    const struct test *tests[LIST_MAX];
    unsigned test_count;
    struct number_list sizes, threads;
    bool has_default_sizes;
    long peer;
    double seconds;
    bool on_gpu, csv, verify, help, version;
    char error[256];
};

extern const char options_help[];

/* False with a text in `error`. */
bool options_parse(int argc, char **argv, struct options *options);

#endif
