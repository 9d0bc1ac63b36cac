/* What a test of the multi-rank suite is written with. docs/developing/testing.md shows how. */
#ifndef FARSIDE_SUITE_H
#define FARSIDE_SUITE_H

#include <GASPI.h>
#include <GASPI_Ext.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void configure_function(gaspi_config_t *config);

struct test {
    const char *name;
    void (*run)(void);
    gaspi_rank_t ranks;
    /* Changes the default configuration. Neighbours with the same function share one init. */
    configure_function *configure;
    bool full_scale_only; /* it needs gigabytes or seconds, and cannot shrink */
    /* It gets a job to itself, is entered before init, and may end in any state. */
    bool owns_job;
    gaspi_rank_t lost;  /* how many ranks never return from it */
    const char *policy; /* for --on-failure, if not abort */
};

#define TEST(function, rank_count) .name = #function, .run = (function), .ranks = (rank_count)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define ALL GASPI_GROUP_ALL
#define BLOCK GASPI_BLOCK

enum {
    /* Segment ids from here up are used by one test each, which finds them unregistered. */
    FIRST_RESERVED_SEGMENT = 200,
    /* Notification ids from here up, on segment 0, belong to hold_back and let_go. */
    FIRST_RESERVED_NOTIFICATION = 60000,
};

/* This rank, the size of the job, the neighbours in a ring, and the other rank of a pair. */
extern gaspi_rank_t me, ranks, next, previous, partner;

/* Checks. A failed one reports the test, the rank and its own place, and ends the job. */

#define TEXT_OF(token) #token
#define LINE_TEXT(line) TEXT_OF(line)
#define HERE __FILE__ ":" LINE_TEXT(__LINE__)

#define EXPECT(condition) (reach(HERE), (condition) ? (void)0 : fail(HERE, "not %s", #condition))
#define EQUAL(actual, expected)                                                                    \
    expect_equal(HERE, #actual, (uint64_t)(actual), (uint64_t)(expected))
#define RETURNS(code, call) (reach(HERE), expect_code(HERE, #call, (call), (code)))
#define OK(call) (reach(HERE), expect_code(HERE, #call, (call), GASPI_SUCCESS))
#define TIMES_OUT(call) (reach(HERE), expect_code(HERE, #call, (call), GASPI_TIMEOUT))
/* Posts a request, emptying the queue whenever it is full. */
#define POST(queue, call)                                                                          \
    for (reach(HERE); needs_room(HERE, #call, (call));)                                            \
    OK(gaspi_wait((queue), BLOCK))
/* Repeats a call for as long as it times out. */
#define POLL(call)                                                                                 \
    for (reach(HERE); needs_retry(HERE, #call, (call));)                                           \
    relax()
#define SYNC() OK(gaspi_barrier(ALL, BLOCK))
/* Waits for a notification, resets it and gives its value. */
#define TAKE(segment, id) take(HERE, (segment), (id))
/* Checks memory against what `fill` would store with that seed, or against one byte value. */
#define VERIFY(data, size, seed) verify(HERE, (data), (size), (seed))
#define VERIFY_ALL_ARE(data, size, byte) verify_all_are(HERE, (data), (size), (byte))

_Noreturn void fail(const char *place, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void reach(const char *place); /* a hang is reported with the last place reached */
void expect_equal(const char *place, const char *what, uint64_t actual, uint64_t expected);
void expect_code(const char *place, const char *call, gaspi_return_t actual,
                 gaspi_return_t expected);
bool needs_room(const char *place, const char *call, gaspi_return_t result);
bool needs_retry(const char *place, const char *call, gaspi_return_t result);
gaspi_notification_t take(const char *place, gaspi_segment_id_t segment,
                          gaspi_notification_id_t id);
void verify(const char *place, const void *data, size_t size, uint64_t seed);
void verify_all_are(const char *place, const void *data, size_t size, uint8_t byte);

/* The run. */

uint64_t test_seed(void);
unsigned scaled(size_t full);              /* a count or size under the scale factor; at least 1 */
void start(configure_function *configure); /* NULL stands for the defaults */
void stop(void);
_Noreturn void leave_job(void); /* as a success, and safely in a signal handler */
void learn_ranks(void); /* sets `me` and its kin, for a test that calls gaspi_proc_init itself */

/* The configuration of all tests with nine ranks, whose init is the dearest. */
enum { LONG_VECTOR = 1000000 };
void allow_long_vectors(gaspi_config_t *config);

/* Data, time and threads. */

uint64_t mix(uint64_t a, uint64_t b);
void fill(void *data, size_t size, uint64_t seed);
void *allocate(size_t size); /* zeroed; never NULL */
double now_ms(void);
void nap(unsigned ms);
void relax(void); /* one turn of a polling loop */
void in_threads(unsigned count, void (*body)(unsigned thread, void *context), void *context);

/* Short forms of common steps. */

uint8_t *base_of(gaspi_segment_id_t segment);
uint8_t *new_segment(gaspi_segment_id_t segment, size_t size); /* zeroed, on all ranks */
/* Notifies on queue 0, behind what is posted there, and waits for the queue. */
void tell(gaspi_segment_id_t segment, gaspi_rank_t rank, gaspi_notification_id_t id,
          gaspi_notification_t value);
bool is_quiet(gaspi_segment_id_t segment); /* no notification is set */
gaspi_number_t queue_size(gaspi_queue_id_t queue);
/* Every rank writes `size` bytes to the next one, behind that rank's own, and checks what came. */
void pass_round(gaspi_segment_id_t segment, size_t size, uint64_t seed);
/* A rank that calls hold_back stays there until `count` others have called let_go for it. */
void hold_back(unsigned count);
void let_go(gaspi_rank_t rank);

/* Sets of ranks are bit masks. */

unsigned everybody(void);
bool is_in(unsigned members, gaspi_rank_t rank);
gaspi_group_t build_group(unsigned members);
gaspi_group_t new_group(unsigned members); /* also committed, if this rank is a member */
/* Checks that exactly these members meet in a reduction, all bringing the same tag. */
void roll_call(gaspi_group_t group, unsigned members, unsigned tag);
unsigned corrupt_ranks(void);

#endif
