/* What the fast ways between two ranks save, and ranks that stop or die at a known place inside
 * them. A page without access, and a handler for its fault, mark that place. Whether a target is
 * found waiting is a matter of chance, so the scenarios repeat until it is. Rank 0 prints "passed".
 */
#include <GASPI.h>
#include <GASPIX_Events.h>
#include <GASPI_Ext.h>
#include <GASPI_Lowlevel.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), _exit(1)))
#define OK(call) REQUIRE((call) == GASPI_SUCCESS)
#define BLOCK GASPI_BLOCK

enum { OWNED, BOUND, LARGE = 4 << 20, SIZE = 2 * LARGE, PAGE = 64 << 10 };
enum { ARRIVED, ANSWER, LAST, IN_FAULT, UNUSED };

static gaspi_rank_t me;
static char *owned;
static char bound[PAGE];
static _Atomic unsigned kernel_calls;

/* The linker leads the library's calls here. */
#define COUNTED(name, parameters, ...)                                                             \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    ssize_t __wrap_##name parameters                                                               \
    {                                                                                              \
        kernel_calls++;                                                                            \
        return __real_##name(__VA_ARGS__);                                                         \
    }

COUNTED(send, (int socket, const void *bytes, size_t size, int flags), socket, bytes, size, flags)
COUNTED(sendmsg, (int socket, const struct msghdr *message, int flags), socket, message, flags)
COUNTED(process_vm_writev,
        (pid_t pid, const struct iovec *local, unsigned long local_count,
         const struct iovec *remote, unsigned long remote_count, unsigned long flags),
        pid, local, local_count, remote, remote_count, flags)

static gaspi_notification_t take(gaspi_segment_id_t segment, gaspi_notification_id_t id)
{
    gaspi_notification_t value;
    OK(gaspi_notify_waitsome(segment, id, 1, &id, BLOCK));
    OK(gaspi_notify_reset(segment, id, &value));
    return value;
}

static void tell(gaspi_rank_t rank, gaspi_notification_id_t id, gaspi_notification_t value)
{
    OK(gaspi_notify(OWNED, rank, id, value, 1, BLOCK));
    OK(gaspi_wait(1, BLOCK));
}

static unsigned sum(unsigned own)
{
    unsigned total;
    OK(gaspi_allreduce(&own, &total, 1, GASPI_OP_SUM, GASPI_TYPE_UINT, GASPI_GROUP_ALL, BLOCK));
    return total;
}

static void exchange_word(void)
{
    if (me == 1)
        take(BOUND, ARRIVED);
    OK(gaspi_write_notify(OWNED, 0, !me, BOUND, 0, 8, ARRIVED, 1, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    if (me == 0)
        take(BOUND, ARRIVED);
}

static void exchange_messages(gaspi_rank_t first, gaspi_rank_t second, size_t size)
{
    gaspi_rank_t sender;
    if (me == second)
        OK(gaspi_passive_receive(OWNED, LARGE, &sender, size, BLOCK));
    OK(gaspi_passive_send(OWNED, 0, me == first ? second : first, size, 100000));
    if (me == first)
        OK(gaspi_passive_receive(OWNED, LARGE, &sender, size, BLOCK));
}

static void exchanges_need_no_kernel(void)
{
    static const size_t message_sizes[] = {0 /* a write instead */, 8, 60000};
    for (size_t i = 0; i < sizeof message_sizes / sizeof *message_sizes; i++) {
        do {
            kernel_calls = 0;
            if (message_sizes[i])
                exchange_messages(0, 1, message_sizes[i]);
            else
                exchange_word();
        } while (sum(kernel_calls));
    }
}

static char *guarded;
static int fate; /* the signal that a fault brings */

/* Nothing else is under way on the queue that it uses. */
static void on_fault(int number)
{
    (void)number;
    gaspi_notify(OWNED, 0, IN_FAULT, (gaspi_notification_t)getpid(), 1, BLOCK);
    (void)raise(fate);
    mprotect(guarded, PAGE, PROT_READ | PROT_WRITE);
}

static void guard(char *page, int signal_number)
{
    guarded = page;
    fate = signal_number;
    REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL) == 0);
    REQUIRE(mprotect(page, PAGE, PROT_NONE) == 0);
}

static bool is_stopped(pid_t pid)
{
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    REQUIRE(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strstr(text, ") T") != NULL;
}

static pid_t await_stop(void)
{
    pid_t pid = (pid_t)take(OWNED, IN_FAULT);
    while (!is_stopped(pid))
        usleep(1000);
    return pid;
}

static bool is_set(gaspi_notification_id_t id)
{
    return gaspi_notify_waitsome(OWNED, id, 1, &id, GASPI_TEST) == GASPI_SUCCESS;
}

/* The target copies from the end, so it meets the guarded page only if it helps. Returns the result
 * of the wait for the write in which it has. */
static gaspi_return_t write_until_the_target_helps(int signal_number)
{
    if (me == 1)
        guard(owned + SIZE - 2 * PAGE, signal_number);
    sum(0);
    if (me == 1) {
        /* The timeout makes it poll now and then even where it is not woken, as under a CPU quota.
         */
        gaspi_notification_id_t id;
        while (gaspi_notify_waitsome(OWNED, LAST, 1, &id, 2000) == GASPI_TIMEOUT)
            for (int i = 0; i < 10000; i++)
                is_set(LAST);
        return GASPI_SUCCESS;
    }
    memset(owned, 1, LARGE);
    usleep(100000); /* so that the target has to be woken */
    gaspi_return_t status;
    do {
        OK(gaspi_write(OWNED, 0, 1, OWNED, LARGE - PAGE, LARGE, 0, BLOCK));
        while ((status = gaspi_wait(0, 20)) == GASPI_TIMEOUT && !is_set(IN_FAULT))
            continue;
    } while (status == GASPI_SUCCESS && !is_set(IN_FAULT));
    return status;
}

static void target_stops_in_a_piece(void)
{
    gaspi_return_t status = write_until_the_target_helps(SIGSTOP);
    if (me == 1) {
        for (size_t i = 0; i < LARGE; i++)
            REQUIRE(owned[LARGE - PAGE + i] == (i < LARGE - 1000 ? 1 : 2));
        return;
    }
    /* Posts go on, beyond the ring's size, and are not overtaken by the stopped piece. */
    pid_t target = await_stop();
    REQUIRE(status == GASPI_TIMEOUT);
    memset(bound, 2, 10);
    for (size_t i = 1; i <= 100; i++)
        OK(gaspi_write(BOUND, 0, 1, OWNED, SIZE - PAGE - 10 * i, 10, 0, GASPI_TEST));
    OK(gaspi_notify(OWNED, 1, LAST, 1, 0, GASPI_TEST));
    REQUIRE(gaspi_wait(0, 50) == GASPI_TIMEOUT);
    OK(gaspi_write(OWNED, 0, 1, OWNED, 0, LARGE / 2, 2, BLOCK));
    OK(gaspi_wait(2, BLOCK));
    REQUIRE(kill(target, SIGCONT) == 0);
    OK(gaspi_wait(0, BLOCK));
}

static void target_dies_in_a_piece(void)
{
    gaspi_return_t status = write_until_the_target_helps(SIGKILL);
    REQUIRE(me == 0);
    REQUIRE(status == GASPI_ERROR || gaspi_wait(0, BLOCK) == GASPI_ERROR);
    OK(gaspi_wait(0, BLOCK));
    OK(gaspi_segment_delete(OWNED));
}

/* The sender copies from the start. A write is notified only if the target has copied that too. */
static void sender_dies_in_a_piece(void)
{
    for (gaspi_notification_t round = 1;; round++) {
        if (me == 1) {
            memset(owned, (char)round, LARGE);
            if (round > 3)
                guard(owned, SIGKILL);
            OK(gaspi_write_notify(OWNED, 0, 0, OWNED, LARGE, LARGE, LAST, round, 0, BLOCK));
            take(OWNED, ANSWER);
            OK(gaspi_wait(0, BLOCK));
            REQUIRE(mprotect(owned, PAGE, PROT_READ | PROT_WRITE) == 0);
            continue;
        }
        gaspi_notification_id_t id;
        OK(gaspi_notify_waitsome(OWNED, LAST, 2, &id, BLOCK));
        if (id == IN_FAULT)
            break;
        REQUIRE(take(OWNED, LAST) == round);
        for (size_t i = 0; i < LARGE; i += 64)
            REQUIRE(owned[LARGE + i] == (char)round);
        tell(1, ANSWER, 1);
    }
    while (gaspi_proc_ping(1, BLOCK) == GASPI_SUCCESS)
        continue;
    REQUIRE(!is_set(LAST));
    OK(gaspi_segment_delete(OWNED));
}

static void sender_stops_in_a_message(void)
{
    gaspi_rank_t sender;
    for (int round = 0; me < 2 && round < 200; round++)
        exchange_messages(1, 0, 1000);
    if (me == 1) {
        memset(owned, 7, 1000);
        guard(owned, SIGSTOP);
        OK(gaspi_passive_send(OWNED, 0, 0, 1000, BLOCK));
    } else if (me == 2) {
        take(OWNED, LAST);
        for (int round = 0; round < 200; round++)
            exchange_messages(2, 0, 1000);
    } else {
        pid_t stopped = await_stop();
        tell(2, LAST, 1);
        for (int round = 0; round < 200; round++)
            exchange_messages(2, 0, 1000);
        REQUIRE(gaspi_passive_receive(OWNED, LARGE, &sender, 1000, 10) == GASPI_TIMEOUT);
        REQUIRE(kill(stopped, SIGCONT) == 0);
        OK(gaspi_passive_receive(OWNED, LARGE, &sender, 1000, BLOCK));
        REQUIRE(sender == 1 && owned[LARGE] == 7 && owned[LARGE + 999] == 7);
    }
}

static void leave_in_handler(int number)
{
    (void)number;
    _exit(gaspi_proc_term(BLOCK) != GASPI_SUCCESS);
}

static void term_in_a_piece_says_goodbye(void)
{
    for (int round = 0; round < 40; round++)
        exchange_word();
    if (me == 1) {
        guard(owned, 0);
        REQUIRE(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave_in_handler}, NULL) == 0);
        OK(gaspi_write(OWNED, 0, 0, OWNED, LARGE, LARGE, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        memset(owned, 0, 1); /* in case the target has copied everything */
    }
    gaspi_notification_id_t id;
    REQUIRE(gaspi_notify_waitsome(OWNED, LAST, 1, &id, 4500) == GASPI_TIMEOUT);
    gaspi_state_t states[2];
    OK(gaspi_state_vec_get(states));
    REQUIRE(states[1] == GASPI_STATE_HEALTHY);
}

/* The read cannot join the ring, so its post ends the write before it. */
static void a_post_completes_an_earlier_tag(void)
{
    gaspix_eq_t eq;
    if (me == 1) {
        take(OWNED, LAST);
        return;
    }
    OK(gaspix_eq_create(&eq));
    OK(gaspix_queue_bind(0, eq));
    for (gaspi_tag_t tag = 1; tag <= 50; tag++) {
        gaspix_event_t event;
        gaspi_number_t count;
        struct pollfd ready = {.events = POLLIN};
        OK(gaspix_eq_arm(eq, &ready.fd));
        OK(gaspi_operation_submit(GASPI_OP_WRITE, tag, OWNED, 0, 1, OWNED, LARGE, LARGE, 0, 0, 0,
                                  BLOCK));
        OK(gaspi_read(OWNED, LARGE, 1, OWNED, 0, 8, 0, BLOCK));
        REQUIRE(poll(&ready, 1, -1) == 1);
        OK(gaspix_eq_wait(eq, 1, &event, &count, BLOCK));
        REQUIRE(event.tag == tag);
        OK(gaspi_wait(0, BLOCK));
    }
    tell(1, LAST, 1);
}

static void bursts_share_sends(void)
{
    enum { BURST = 32 };
    for (int is_read = 0; is_read < 2; is_read++) {
        do {
            kernel_calls = 0;
            for (int i = 0; me == 0 && i < BURST; i++)
                OK(is_read ? gaspi_read(OWNED, 0, 1, OWNED, 0, 8, 0, BLOCK)
                           : gaspi_write_notify(OWNED, 0, 1, OWNED, 0, 8, ARRIVED, 1, 0, BLOCK));
            OK(gaspi_wait(0, BLOCK));
        } while (sum(me == 0 && kernel_calls >= BURST));
    }
}

/* A rank that is far behind has to confirm the other's halo in a send of its own. */
static void a_solvers_step_takes_three_sends(void)
{
    unsigned sends;
    do {
        kernel_calls = 0;
        OK(gaspi_write_notify(OWNED, 0, !me, OWNED, LARGE, 512, ARRIVED, 1, 0, BLOCK));
        take(OWNED, ARRIVED);
        OK(gaspi_wait(0, BLOCK));
        sum(0);
        sum(0);
        sends = kernel_calls;
    } while (sum(sends != 3));
}

int main(int argc, char **argv)
{
#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(exchanges_need_no_kernel),        SCENARIO(target_stops_in_a_piece),
        SCENARIO(target_dies_in_a_piece),          SCENARIO(sender_dies_in_a_piece),
        SCENARIO(sender_stops_in_a_message),       SCENARIO(term_in_a_piece_says_goodbye),
        SCENARIO(a_post_completes_an_earlier_tag), SCENARIO(bursts_share_sends),
        SCENARIO(a_solvers_step_takes_three_sends)};
    size_t chosen = 0;
    while (argc != 2 || strcmp(argv[1], scenarios[chosen].name) != 0)
        REQUIRE(++chosen < sizeof scenarios / sizeof *scenarios);
    gaspi_pointer_t start;
    OK(gaspi_proc_init(BLOCK));
    OK(gaspi_proc_rank(&me));
    OK(gaspi_segment_create(OWNED, SIZE, GASPI_GROUP_ALL, BLOCK, GASPI_MEM_INITIALIZED));
    OK(gaspi_segment_use(BOUND, bound, sizeof bound, GASPI_GROUP_ALL, BLOCK, 0));
    OK(gaspi_segment_ptr(OWNED, &start));
    owned = start;
    if (me == 1) /* so that the handler's notification finds all prepared */
        tell(0, UNUSED, 1);
    REQUIRE(gaspi_proc_ping(!me, BLOCK) == GASPI_SUCCESS && kernel_calls); /* the counting works */
    sum(0);
    scenarios[chosen].run();
    OK(gaspi_proc_term(BLOCK));
    if (me == 0)
        puts("passed");
    return 0;
}
