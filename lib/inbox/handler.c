#include "lib/inbox/handler.h"

#include <errno.h>

#include "common/shortage.h"
#include "lib/progress/deferred.h"
#include "lib/progress/waiter.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/util/thread.h"

static struct {
    pthread_mutex_t lock; /* of the start */
    pthread_t thread;
    bool is_started;
    _Atomic bool must_quit;
    void (*prepare)(void);
} runner = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* To a sanitizer, the handler is code of the program between two calls. */
static COLD void call_under_sanitizer(const struct handler_turn *turn, const char *data,
                                      size_t size)
{
    runtime_leave_sanitizer(GASPI_SUCCESS);
    turn->handler(turn->packet->sender, data, size, turn->state);
    runtime_enter_sanitizer(ORDER_ALL);
}

static bool may_go_on(void)
{
    /* Relaxed: whoever sets it waits for the end of the turn. */
    return !atomic_load_explicit(&inbox_signals.must_stop, memory_order_relaxed) && runtime_is_up();
}

/* Returns how many of the packet's bytes are then handled. */
static size_t handle_records(const struct handler_turn *turn)
{
    const struct received_packet *packet = turn->packet;
    struct packet_record head;
    for (size_t at = packet->handled; record_read(packet->records + at, packet->size - at, &head);
         at += record_span(head.size)) {
        const char *body = packet->records + at + sizeof head;
        if (UNLIKELY(head.is_count))
            inbox_add_count(&head, body);
        else if (UNLIKELY(!may_go_on()))
            return at;
        else if (UNLIKELY(sanitizer))
            call_under_sanitizer(turn, body, head.size);
        else
            turn->handler(packet->sender, body, head.size, turn->state);
    }
    return packet->size;
}

bool handlers_take_turn(void)
{
    struct handler_turn turn;
    if (!runtime_is_up() || !inbox_begin_turn(&turn))
        return false;
    if (this_thread.published_wait)
        runtime_withdraw_wait();
    int cancel_state = cancel_disable();
    uint64_t id = this_thread.id;
    this_thread.id = THREAD_ID_SLOW;
    is_in_handler = true;
    turn.packet->handled = handle_records(&turn);
    is_in_handler = false;
    this_thread.id = id;
    inbox_end_turn(&turn);
    cancel_restore(cancel_state);
    return true;
}

void handlers_hand_over(void)
{
    if (handlers_have_work())
        futex_event_signal(&inbox_signals.wakeup);
}

/* As a call, so that a shutdown waits for it. False if the thread lacks memory for that. */
static bool take_turns(void)
{
    gaspi_return_t status = runtime_enter_fast();
    if (status == GASPI_SUCCESS) {
        while (handlers_take_turn())
            continue;
        deferred_work_run();
        runtime_leave_fast(status);
    }
    return status != GASPI_ERR_MEMALLOC;
}

static void *serve_inboxes(void *unused)
{
    /* By this name and its sleep without a limit, gaspi_run tells whether it may end a wait. */
    pthread_setname_np(pthread_self(), "gaspi_handler");
    tsan_ignore_end(); /* the handlers are the program's */
    for (;;) {
        uint32_t armed = futex_event_arm(&inbox_signals.wakeup);
        if (runner.must_quit)
            break;
        bool has_looked = !handlers_have_work() || take_turns();
        futex_event_sleep(&inbox_signals.wakeup, armed, has_looked ? NEVER : LONGEST_NAP);
    }
    tsan_ignore_begin();
    return unused;
}

static bool start_thread(void)
{
    pthread_mutex_lock(&runner.lock);
    if (!runner.is_started) {
        runner.prepare();
        waiters_receive_messages();
        if (!(runner.is_started = thread_start(&runner.thread, serve_inboxes, NULL)))
            log_line("cannot start the thread for handlers: %m; %s", resource_remedy(errno));
    }
    bool is_started = runner.is_started;
    pthread_mutex_unlock(&runner.lock);
    return is_started;
}

static gaspi_return_t serve(unsigned inbox, gaspix_handler_t handler, void *state)
{
    if (is_in_handler)
        return REFUSAL(GASPI_ERROR, "a handler must not call it");
    if (inbox >= INBOXES)
        return REFUSAL(GASPI_ERR_INV_NUM, "inbox %u is not below %d", inbox, INBOXES);
    return !handler || start_thread() ? inbox_set_handler(inbox, handler, state) : GASPI_ERROR;
}

gaspi_return_t gaspix_inbox_serve(unsigned inbox, gaspix_handler_t handler, void *state)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(serve(inbox, handler, state));
}

void handlers_open(void (*prepare)(void))
{
    runner.prepare = prepare;
    inboxes_open();
}

void handlers_close(void)
{
    if (runner.is_started) {
        runner.must_quit = true;
        futex_event_signal(&inbox_signals.wakeup);
        pthread_join(runner.thread, NULL);
    }
    runner.is_started = false;
    runner.must_quit = false;
    inboxes_close();
}
