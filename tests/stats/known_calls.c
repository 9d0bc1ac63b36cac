/* Programs whose counters and traces are known. The argument names one. */
#include <GASPIX_Collectives.h>
#include <GASPIX_RMA.h>
#include <GASPI_Lowlevel.h>
#include <GASPI_Threads.h>
#include <PGASPI.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, __LINE__)
#define OK(call) CHECK((call) == GASPI_SUCCESS)
#define ALL GASPI_GROUP_ALL
#define BLOCK GASPI_BLOCK

enum { THREADS = 4, ROUNDS = 500, POLLS = 10000, FLOOD = 100000 };
enum { BYTES_WRITTEN = 0, WRITES = 4, FIRST_TIME = 14, TIME_WAITING = 17, COUNTERS = 103 };

static gaspi_rank_t me;

static void check(int holds, int line)
{
    if (!holds) {
        fprintf(stderr, "rank %u failed in line %d\n", me, line);
        _exit(1);
    }
}

static unsigned long counter(gaspi_statistic_counter_t id)
{
    unsigned long value;
    OK(pgaspi_statistic_counter_get(id, 0, &value));
    return value;
}

/* A profiler of the program's own, whose calls must count too. */
gaspi_return_t gaspi_barrier(gaspi_group_t group, gaspi_timeout_t timeout)
{
    return pgaspi_barrier(group, timeout);
}

static void start(void)
{
    OK(gaspi_proc_init(BLOCK));
    OK(pgaspi_proc_rank(&me));
    OK(gaspi_segment_create(0, 4096, ALL, BLOCK, GASPI_ALLOC_DEFAULT));
}

static void write_to_self(gaspi_queue_id_t queue, int times)
{
    for (int i = 0; i < times; i++) {
        OK(gaspi_write(0, 0, me, 0, 64 + 8U * queue, 8, queue, BLOCK));
        OK(gaspi_wait(queue, BLOCK));
    }
}

static void *write_and_poll(void *queue)
{
    write_to_self((gaspi_queue_id_t)(size_t)queue, ROUNDS);
    gaspi_notification_id_t id;
    gaspi_notification_t value;
    for (int i = 0; i < POLLS; i++) {
        CHECK(gaspi_notify_waitsome(0, 99, 1, &id, GASPI_TEST) == GASPI_TIMEOUT);
        OK(gaspi_notify_reset(0, 99, &value));
    }
    return NULL;
}

static void transfer(void)
{
    gaspi_segment_id_t ids[] = {0, 0};
    gaspi_offset_t from[] = {0, 0};
    gaspi_offset_t to[] = {1024, 2048};
    gaspi_size_t sizes[] = {100, 200};
    OK(gaspi_write_notify(0, 0, me, 0, 1024, 1, 1, 1, 0, BLOCK));
    OK(gaspi_write_list(2, ids, from, me, ids, to, sizes, 0, BLOCK));
    OK(gaspi_write_list_notify(1, ids, from, me, ids, to, sizes, 0, 2, 1, 0, BLOCK));
    for (gaspi_notification_id_t id = 3; id < 5; id++)
        OK(gaspi_read_notify(0, 1024, me, 0, 0, 2, id, 0, BLOCK));
    for (int i = 0; i < 3; i++)
        OK(gaspi_read(0, 1024, me, 0, 0, 10, 0, BLOCK));
    OK(gaspi_read_list(2, ids, to, me, ids, from, sizes, 0, BLOCK));
    OK(gaspi_read_list_notify(2, ids, to, me, ids, from, sizes, 0, 5, 0, BLOCK));
    OK(gaspi_operation_submit(GASPI_OP_READ, 7, 0, 1024, me, 0, 0, 5, 0, 0, 0, BLOCK));
    OK(gaspi_operation_submit(GASPI_OP_NOTIFY, 8, 0, 0, me, 0, 0, 5, 6, 1, 0, BLOCK));
    CHECK(gaspi_write(9, 0, me, 0, 0, 8, 0, BLOCK) == GASPI_ERR_INV_SEG);
    OK(gaspi_wait(0, BLOCK));
}

static void use_segments(void)
{
    static long memory[2][8];
    OK(gaspi_segment_alloc(1, 64, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_alloc(2, 64, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_register(1, !me, BLOCK));
    OK(gaspi_segment_bind(3, memory[0], sizeof memory[0], 0));
    OK(gaspi_segment_use(4, memory[1], sizeof memory[1], ALL, BLOCK, 0));
    for (gaspi_segment_id_t id = 2; id <= 4; id++)
        OK(gaspi_segment_delete(id));
}

/* 40 bytes are written, and 21 read. */
static void use_requests(void)
{
    gaspix_request_t request = {.action = GASPIX_WRITE,
                                .rank = me,
                                .remote.offset = 1024,
                                .size = 4,
                                .repeat = {2, 3},
                                .arrived = {0, 50, 2}};
    OK(gaspix_post(&request, 1, BLOCK));
    OK(gaspix_notify_take(0, 50, 2, BLOCK));
    request = (gaspix_request_t){.action = GASPIX_ACCUMULATE,
                                 .rank = me,
                                 .remote.offset = 2048,
                                 .result.offset = 3072,
                                 .size = 8,
                                 .operation = GASPIX_OP_SUM,
                                 .type = GASPI_TYPE_LONG};
    OK(gaspix_post(&request, 1, BLOCK));
    request.action = GASPIX_FETCH_ACCUMULATE;
    OK(gaspix_post(&request, 1, BLOCK));
    request.operation = GASPIX_OP_FETCH;
    OK(gaspix_post(&request, 1, BLOCK));
    request.action = GASPIX_FLUSH;
    OK(gaspix_post(&request, 1, BLOCK));
    request = (gaspix_request_t){.action = GASPIX_READ, .rank = me, .local.offset = 512, .size = 5};
    OK(gaspix_post(&request, 1, BLOCK));
    CHECK(gaspix_post(NULL, 1, BLOCK) == GASPI_ERR_NULLPTR);
    OK(gaspix_lock(0, 256, me, GASPIX_SHARED, BLOCK));
    OK(gaspix_atomic(0, 320, me, GASPIX_OP_SUM, GASPI_TYPE_INT, &(int){1}, NULL, NULL, BLOCK));
    OK(gaspix_unlock(0, 256, me, BLOCK));
    OK(gaspix_segment_ptr(0, me, &(gaspi_pointer_t){0}));
}

static const char *name_of(gaspi_statistic_counter_t id)
{
    gaspi_string_t name;
    OK(gaspi_statistic_counter_info(id, &(gaspi_statistic_argument_t){0}, &name,
                                    &(gaspi_string_t){0}, &(gaspi_number_t){0}));
    return name;
}

static float milliseconds(gaspi_statistic_counter_t id)
{
    float value;
    OK(gaspi_statistic_counter_get_f(id, 0, &value));
    return value;
}

static gaspi_statistic_counter_t find(const char *prefix, const char *call)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", prefix, call);
    gaspi_statistic_counter_t id = 0;
    while (strcmp(name_of(id), name) != 0)
        id++;
    return id;
}

static void check_blocking_calls(void)
{
    static const struct {
        const char *name;
        unsigned long calls;
    } expected[] = {{"Barrier", 1},     {"WaitSome", THREADS * POLLS + 1},
                    {"ProcInit", 1},    {"Broadcast", 1},
                    {"Collective", 2},  {"Accumulate", 3},
                    {"NotifyTake", 1},  {"Atomic", 1},
                    {"Lock", 1},        {"Unlock", 1},
                    {"ThreadsSync", 1}, {"Allreduce", 0}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        CHECK(counter(find("CallsOf", expected[i].name)) == expected[i].calls);
        CHECK(!expected[i].calls == !(milliseconds(find("TimeIn", expected[i].name)) > 0));
    }
    float sum = 0;
    for (gaspi_statistic_counter_t id = 0; id < COUNTERS; id++)
        if (strncmp(name_of(id), "TimeIn", strlen("TimeIn")) == 0)
            sum += milliseconds(id);
    float ratio = sum / milliseconds(TIME_WAITING);
    CHECK(ratio > 0.9999 && ratio < 1.0001 && counter(find("TimeIn", "WaitSome")) >= 20);
    OK(gaspi_statistic_counter_reset(find("TimeIn", "WaitSome")));
    CHECK(counter(find("TimeIn", "WaitSome")) == 0 && counter(TIME_WAITING) >= 20);
}

static void count(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, write_and_poll, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    transfer();
    use_segments();
    use_requests();
    gaspi_threads_sync();
    gaspi_notification_id_t id;
    CHECK(gaspi_notify_waitsome(0, 99, 1, &id, 20) == GASPI_TIMEOUT);
    OK(gaspix_broadcast(&id, sizeof id, 1, ALL, BLOCK));
    gaspix_collective_t broadcast = {
        .pattern = GASPIX_COLL_BROADCAST, .root = 1, .receive = &id, .size = sizeof id};
    OK(gaspix_collective(&broadcast, BLOCK));
    CHECK(gaspix_collective(NULL, BLOCK) == GASPI_ERR_NULLPTR);
    OK(gaspi_barrier(ALL, BLOCK));
    OK(gaspi_statistic_verbosity_level(0));
    write_to_self(0, 1);
    OK(gaspi_statistic_verbosity_level(1));

    enum { POSTS = THREADS * ROUNDS };
    const unsigned long expected[] = {
        8 * POSTS + 401 + 40, 639 + 21, 1, POSTS + 1, POSTS, 1, 3, 2, 1, 2, 1, 3, 1, 1};
    for (gaspi_statistic_counter_t i = 0; i < FIRST_TIME; i++)
        CHECK(counter(i) == expected[i]);
    check_blocking_calls();
    CHECK(gaspi_statistic_counter_reset(COUNTERS) == GASPI_ERROR);
    OK(gaspi_statistic_counter_reset(BYTES_WRITTEN));
    CHECK(counter(BYTES_WRITTEN) == 0 && counter(WRITES) == POSTS);
}

static gaspi_return_t die(gaspi_pointer_t a, gaspi_pointer_t b, gaspi_pointer_t result,
                          gaspi_reduce_state_t state, gaspi_number_t elements, gaspi_size_t size,
                          gaspi_timeout_t timeout)
{
    (void)a, (void)b, (void)result, (void)elements, (void)size, (void)timeout;
    signal(*(int *)state, SIG_DFL);
    raise(*(int *)state);
    return GASPI_ERROR;
}

/* Whichever rank combines the values dies inside the call. */
static void crash(int cause)
{
    long values[2] = {0};
    write_to_self(0, ROUNDS);
    gaspi_allreduce_user(values, values + 1, 1, sizeof *values, die, &cause, ALL, BLOCK);
}

static void flood(void)
{
    struct rusage before;
    struct rusage after;
    write_to_self(0, ROUNDS);
    getrusage(RUSAGE_SELF, &before);
    write_to_self(0, FLOOD);
    getrusage(RUSAGE_SELF, &after);
    printf("%ld\n", after.ru_maxrss - before.ru_maxrss);
}

static void fork_and_restart(void)
{
    write_to_self(0, 1);
    pid_t child = fork();
    if (child == 0) {
        /* Takes whichever number the trace had. */
        FILE *file = tmpfile();
        for (int i = 0; file && i < 100; i++)
            fcntl(fileno(file), F_DUPFD, 3);
        gaspi_write(0, 0, me, 0, 64, 8, 0, BLOCK);
        gaspi_proc_term(BLOCK);
        _exit(!file || lseek(fileno(file), 0, SEEK_END) != 0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    OK(gaspi_proc_term(BLOCK));
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        close(stream);
    start();
    write_to_self(0, 1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    start();
    if (strcmp(argv[1], "count") == 0)
        count();
    else if (strcmp(argv[1], "KILL") == 0 || strcmp(argv[1], "SEGV") == 0)
        crash(*argv[1] == 'K' ? SIGKILL : SIGSEGV);
    else if (strcmp(argv[1], "flood") == 0)
        flood();
    else if (strcmp(argv[1], "restart") == 0)
        fork_and_restart();
    else
        write_to_self(0, ROUNDS);
    OK(gaspi_proc_term(BLOCK));
    return 0;
}
