#include "lib/events/eq.h"

#include <sys/eventfd.h>

#include "common/shortage.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

enum { EQ_MAX = 1024 };

_Alignas(CACHE_LINE) _Atomic unsigned eq_sleepers;

static struct eq *_Atomic table[EQ_MAX];
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long last_serial;

struct eq *eq_find(gaspix_eq_t handle)
{
    struct eq *eq = table[handle % EQ_MAX];
    return eq && handle != GASPIX_EQ_NONE && eq->handle == handle ? eq : NULL;
}

static struct eq *find_and_lock(gaspix_eq_t handle)
{
    struct eq *eq = eq_find(handle);
    if (!eq)
        return NULL;
    pthread_mutex_lock(&eq->lock);
    if (eq->handle == handle)
        return eq;
    pthread_mutex_unlock(&eq->lock);
    return NULL;
}

bool eq_exists(gaspix_eq_t handle)
{
    return eq_find(handle) != NULL;
}

/* Relaxed: the events are read under the lock, and a sleeper is ordered by the futex event's
 * fences. */
static void note_events(struct eq *eq)
{
    atomic_store_explicit(&eq->has_events, eq->events.first != NULL, memory_order_relaxed);
}

static bool disarm(struct eq *eq)
{
    bool was_armed = eq->is_armed;
    if (was_armed)
        eq_sleepers--;
    eq->is_armed = false;
    return was_armed;
}

void eq_deliver(gaspix_eq_t handle, struct event *event)
{
    struct eq *eq = find_and_lock(handle);
    if (!eq) {
        event_free(event);
        return;
    }
    list_append(&eq->events, &event->node);
    note_events(eq);
    if (disarm(eq)) {
        int cancel_state = cancel_disable();
        eq->is_readable = eventfd_write(eq->descriptor, 1) == 0;
        cancel_restore(cancel_state);
    }
    pthread_mutex_unlock(&eq->lock);
    futex_event_signal(&eq->wakeup);
}

static void clear(struct eq *eq)
{
    eq->handle = GASPIX_EQ_NONE;
    events_free(&eq->events);
    note_events(eq);
    disarm(eq);
    fd_close(&eq->descriptor);
    eq->is_readable = false;
}

void eqs_close(void)
{
    for (size_t index = 0; index < EQ_MAX; index++) {
        struct eq *eq = atomic_exchange(&table[index], NULL);
        if (eq)
            clear(eq);
        free(eq);
    }
}

static gaspi_return_t create_locked(gaspix_eq_t *handle)
{
    size_t index = 0;
    while (index < EQ_MAX && table[index] && table[index]->handle != GASPIX_EQ_NONE)
        index++;
    if (index == EQ_MAX)
        return REFUSAL(GASPI_ERROR, "all %d event queues exist already", EQ_MAX);
    if (!table[index]) {
        struct eq *eq = aligned_alloc(CACHE_LINE, sizeof *eq);
        if (!eq)
            return out_of_memory("an event queue");
        *eq = (struct eq){.lock = PTHREAD_MUTEX_INITIALIZER, .descriptor = -1};
        table[index] = eq;
    }
    table[index]->handle = *handle = ++last_serial * EQ_MAX + index;
    return GASPI_SUCCESS;
}

static gaspi_return_t create(gaspix_eq_t *handle)
{
    if (!handle)
        return refuse_null("the result");
    pthread_mutex_lock(&table_lock);
    gaspi_return_t status = create_locked(handle);
    pthread_mutex_unlock(&table_lock);
    return status;
}

gaspi_return_t gaspix_eq_create(gaspix_eq_t *handle)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(create(handle));
}

gaspi_return_t eq_delete(gaspix_eq_t handle)
{
    struct eq *eq = find_and_lock(handle);
    if (!eq)
        return refuse_event_queue(handle);
    clear(eq);
    pthread_mutex_unlock(&eq->lock);
    futex_event_signal(&eq->wakeup);
    return GASPI_SUCCESS;
}

static gaspi_return_t post(gaspix_eq_t handle, gaspi_tag_t tag)
{
    if (!eq_exists(handle))
        return refuse_event_queue(handle);
    struct event *event = malloc(sizeof *event);
    if (!event)
        return out_of_memory("an event");
    *event = (struct event){.tag = tag};
    eq_deliver(handle, event);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspix_eq_post(gaspix_eq_t handle, gaspi_tag_t tag)
{
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(post(handle, tag));
}

gaspi_number_t eq_take(gaspix_eq_t handle, gaspi_number_t room, gaspix_event_t *events)
{
    struct eq *eq = find_and_lock(handle);
    if (!eq)
        return 0;
    gaspi_number_t count = 0;
    for (struct event *event; count < room && (event = event_take(&eq->events)); event_free(event))
        events[count++] = (gaspix_event_t){event->tag, event->status};
    note_events(eq);
    pthread_mutex_unlock(&eq->lock);
    return count;
}

static gaspi_return_t arm_locked(struct eq *eq, int *descriptor)
{
    if (eq->descriptor < 0)
        eq->descriptor = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (eq->descriptor < 0) {
        log_line("cannot make an event queue's descriptor: %m; %s", resource_remedy(errno));
        return errno == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERROR;
    }
    *descriptor = eq->descriptor;
    if (eq->is_readable)
        eventfd_read(eq->descriptor, &(eventfd_t){0});
    eq->is_readable = false;
    if (eq->events.first)
        return GASPI_TIMEOUT;
    if (!eq->is_armed)
        eq_sleepers++;
    eq->is_armed = true;
    return GASPI_SUCCESS;
}

gaspi_return_t eq_arm(gaspix_eq_t handle, int *descriptor)
{
    if (!descriptor)
        return refuse_null("the result");
    struct eq *eq = find_and_lock(handle);
    if (!eq)
        return refuse_event_queue(handle);
    gaspi_return_t status = arm_locked(eq, descriptor);
    pthread_mutex_unlock(&eq->lock);
    return status;
}
