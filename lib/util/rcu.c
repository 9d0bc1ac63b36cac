#include "lib/util/rcu.h"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/signals.h"
#include "lib/util/sanitizer.h"

THREAD_LOCAL struct thread_state this_thread = {.id = THREAD_ID_SLOW};

static struct {
    pthread_mutex_t lock;
    struct thread_state *first;
    uint64_t last_id;
    pthread_key_t exit_hook;
    bool is_set_up, has_membarrier;
} threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Signals are blocked here and in rcu_register_thread, since a handler's gaspi_proc_term would wait
 * for the lock for good. */
static void unregister_thread(void *unused)
{
    (void)unused;
    sigset_t before = signals_block();
    pthread_mutex_lock(&threads.lock);
    struct thread_state **link = &threads.first;
    while (*link != &this_thread)
        link = &(*link)->next;
    *link = this_thread.next;
    this_thread.id = THREAD_ID_SLOW;
    this_thread.is_listed = false;
    pthread_mutex_unlock(&threads.lock);
    signals_restore(&before);
}

bool rcu_register_thread(void)
{
    if (this_thread.is_listed)
        return true;
    sigset_t before = signals_block();
    pthread_mutex_lock(&threads.lock);
    if (!threads.is_set_up && pthread_key_create(&threads.exit_hook, unregister_thread) == 0) {
        threads.is_set_up = true;
        threads.has_membarrier =
            !sanitizer &&
            syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
    }
    if (!this_thread.is_listed && threads.is_set_up &&
        pthread_setspecific(threads.exit_hook, &this_thread) == 0) {
        this_thread.is_listed = true;
        this_thread.id = threads.has_membarrier ? ++threads.last_id : THREAD_ID_SLOW;
        this_thread.next = threads.first;
        threads.first = &this_thread;
    }
    pthread_mutex_unlock(&threads.lock);
    signals_restore(&before);
    return this_thread.is_listed;
}

bool rcu_has_one_thread(void)
{
    pthread_mutex_lock(&threads.lock);
    bool has_one = threads.first == &this_thread && !this_thread.next;
    pthread_mutex_unlock(&threads.lock);
    return has_one;
}

/* Afterwards a thread either shows as inside, or sees this thread's earlier stores on entering. */
static void rcu_fence_all_threads(void)
{
    /* Pairs with rcu_fence_if_slow. */
    atomic_thread_fence(memory_order_seq_cst);
    bool is_alone = !threads.first || (threads.first == &this_thread && !this_thread.next);
    if (threads.has_membarrier && !is_alone)
        syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

/* The thread's next rcu_read_lock or rcu_read_unlock overwrites the mark. So the wait ends even if
 * the thread is never seen outside a section. */
static void mark_section(struct thread_state *other)
{
    unsigned char inside = SECTION_INSIDE;
    /* This and the loads of the mark pair with the stores in rcu_read_unlock and
     * rcu_read_lock_fast.
     */
    atomic_compare_exchange_strong(&other->section, &inside, SECTION_AWAITED);
}

void rcu_synchronize(void)
{
    pthread_mutex_lock(&threads.lock);
    rcu_fence_all_threads();
    /* All at once, so that threads which wait for a CPU are waited for side by side. */
    for (struct thread_state *other = threads.first; other; other = other->next)
        mark_section(other);
    unsigned pauses = 0;
    for (const struct thread_state *other = threads.first; other; other = other->next) {
        while (other->section == SECTION_AWAITED) {
            if (++pauses < 100)
                sched_yield();
            else
                sleep_uncancelled(100 * MICROSECOND);
        }
    }
    pthread_mutex_unlock(&threads.lock);
}

/* A thread that keeps calling is rarely outside at the same moment as all others, so each needs to
 * be seen outside only once. */
bool grace_period_is_over(struct grace_period *period)
{
    if (pthread_mutex_trylock(&threads.lock) != 0)
        return false;
    if (!period->has_begun)
        rcu_fence_all_threads();
    bool is_over = true;
    for (struct thread_state *other = threads.first; other; other = other->next) {
        if (!period->has_begun)
            mark_section(other);
        is_over &= other->section != SECTION_AWAITED;
        if (!period->covers_calls)
            continue;
        if (!period->has_begun)
            other->is_call_awaited = true;
        /* Pairs with the store in runtime_leave_fast. */
        if (!other->calls)
            other->is_call_awaited = false;
        is_over &= !other->is_call_awaited;
    }
    period->has_begun = !is_over;
    pthread_mutex_unlock(&threads.lock);
    return is_over;
}
