/* usage: gaspi_run -n 1 [--profile] calls
 * The CPU time of calls that need not wait, which shows what counting and tracing add. */
#include <GASPIX_RMA.h>
#include <time.h>

#include "examples/example.h"

enum { LOOPS = 25, CALLS = 20000, CALLS_PER_WAIT = 1000 };

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void write_word(void)
{
    MUST(gaspi_write(0, 0, 0, 0, 64, 8, 0, GASPI_BLOCK));
}

static void accumulate(void)
{
    static const gaspix_request_t request = {.action = GASPIX_ACCUMULATE,
                                             .remote.offset = 64,
                                             .size = 8,
                                             .operation = GASPIX_OP_SUM,
                                             .type = GASPI_TYPE_LONG};
    MUST(gaspix_post(&request, 0, GASPI_BLOCK));
}

static void find_nothing(void)
{
    gaspi_notify_waitsome(0, 0, 1, &(gaspi_notification_id_t){0}, GASPI_TEST);
}

static void barrier(void)
{
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
}

static void measure(const char *name, void (*call)(void))
{
    double best = 0;
    for (int loop = 0; loop < LOOPS; loop++) {
        double began = cpu_nanoseconds();
        for (int i = 1; i <= CALLS; i++) {
            call();
            if (i % CALLS_PER_WAIT == 0)
                MUST(gaspi_wait(0, GASPI_BLOCK));
        }
        double each = (cpu_nanoseconds() - began) / CALLS;
        best = loop == 0 || each < best ? each : best;
    }
    printf("%-22s %7.1f ns\n", name, best);
}

int main(void)
{
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_segment_create(0, 128, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    measure("gaspi_write", write_word);
    measure("gaspix_post", accumulate);
    measure("gaspi_notify_waitsome", find_nothing);
    measure("gaspi_barrier", barrier);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return 0;
}
