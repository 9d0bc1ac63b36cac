#include "lib/util/sanitizer.h"

#include "common/signals.h"
#include "lib/util/spinlock.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define HAS_MEMCHECK_HEADER
#endif

/* NULL unless the program is linked with that sanitizer. */
#define IMPORT(name) __asm__(name) __attribute__((weak))
void tsan_acquire(void *clock) IMPORT("__tsan_acquire");
void tsan_release(void *clock) IMPORT("__tsan_release");
void *tsan_create_fiber(unsigned flags) IMPORT("__tsan_create_fiber");
void tsan_destroy_fiber(void *fiber) IMPORT("__tsan_destroy_fiber");
void *tsan_get_current_fiber(void) IMPORT("__tsan_get_current_fiber");
void tsan_set_fiber_name(void *fiber, const char *name) IMPORT("__tsan_set_fiber_name");
void tsan_switch_to_fiber(void *fiber, unsigned flags) IMPORT("__tsan_switch_to_fiber");
void tsan_func_entry(const void *caller) IMPORT("__tsan_func_entry");
void tsan_func_exit(void) IMPORT("__tsan_func_exit");
void tsan_read_range(const void *start, size_t size) IMPORT("__tsan_read_range");
void tsan_write_range(const void *start, size_t size) IMPORT("__tsan_write_range");
void asan_handle_no_return(void) IMPORT("__asan_handle_no_return");
void lsan_disable(void) IMPORT("__lsan_disable");
void lsan_enable(void) IMPORT("__lsan_enable");

enum { SWITCH_IN_ORDER, SWITCH_WITHOUT_ORDER }; /* the flags of __tsan_switch_to_fiber */

enum sanitizer sanitizer;

/* ThreadSanitizer keeps a vector clock for each of these addresses. Which call has caused which
 * runs through other processes, so each is taken to follow all that it could. */
static struct {
    char threads;  /* calls of this rank, and its requests' accesses */
    char outbound; /* the part of those that other ranks may have learnt of */
    char inbound;  /* other ranks' writes */
} clocks;

static void *fibers[OTHER_RANKS + 1];
static struct spinlock fibers_lock;

/* 0 without memcheck, also under valgrind's other tools; 1 if the byte is addressable. */
static unsigned memcheck_probe(const void *byte)
{
#ifdef HAS_MEMCHECK_HEADER
    char bits;
    return VALGRIND_GET_VBITS(byte, &bits, 1);
#else
    (void)byte;
    return 0;
#endif
}

/* Before a statically linked program's own constructors. */
__attribute__((constructor(101))) static void detect(void)
{
    if (tsan_acquire && !IS_BUILT_WITH_TSAN)
        sanitizer = SANITIZER_THREAD;
    else if (memcheck_probe(&sanitizer))
        sanitizer = SANITIZER_MEMCHECK;
}

void tsan_release_for(enum call_order order)
{
    if (sanitizer != SANITIZER_THREAD)
        return;
    tsan_release(&clocks.threads);
    if (order & ORDER_BEFORE_RANKS)
        tsan_release(&clocks.outbound);
}

void tsan_acquire_for(enum call_order order)
{
    if (sanitizer != SANITIZER_THREAD)
        return;
    if (order & ORDER_AFTER_THREADS)
        tsan_acquire(&clocks.threads);
    if (order & ORDER_AFTER_RANKS)
        tsan_acquire(&clocks.inbound);
}

void tsan_ignore_begin(void)
{
    if (sanitizer == SANITIZER_THREAD)
        AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
}

void tsan_ignore_end(void)
{
    if (sanitizer == SANITIZER_THREAD)
        AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
}

void tsan_fibers_open(void)
{
    static const char *const names[] = {
        [OWN_REQUESTS] = "GASPI request", [OTHER_RANKS] = "GASPI remote write"};
    if (sanitizer != SANITIZER_THREAD || !tsan_create_fiber)
        return;
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        fibers[i] = tsan_create_fiber(0);
        tsan_set_fiber_name(fibers[i], names[i]);
    }
}

void tsan_fibers_close(void)
{
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        if (fibers[i])
            tsan_destroy_fiber(fibers[i]);
        fibers[i] = NULL;
    }
}

void tsan_note_transfer(enum transfer_thread thread, struct tsan_access access)
{
    if (!fibers[thread])
        return;
    sigset_t before = signals_block(); /* ThreadSanitizer would keep them for the fiber */
    spinlock_lock(&fibers_lock, SIZE_MAX);
    void *self = tsan_get_current_fiber();
    tsan_switch_to_fiber(fibers[thread],
                         thread == OWN_REQUESTS ? SWITCH_IN_ORDER : SWITCH_WITHOUT_ORDER);
    if (thread == OTHER_RANKS)
        tsan_acquire(&clocks.outbound);
    if (access.caller)
        tsan_func_entry(access.caller);
    if (access.is_write)
        tsan_write_range(access.start, access.size);
    else
        tsan_read_range(access.start, access.size);
    if (access.caller)
        tsan_func_exit();
    if (thread == OTHER_RANKS)
        tsan_release(&clocks.inbound);
    else
        tsan_release_for(ORDER_BEFORE_RANKS);
    tsan_switch_to_fiber(self, SWITCH_WITHOUT_ORDER);
    spinlock_unlock(&fibers_lock);
    signals_restore(&before);
}

void asan_abandon_frames(void)
{
    if (asan_handle_no_return)
        asan_handle_no_return();
}

void lsan_ignore_begin(void)
{
    if (lsan_disable)
        lsan_disable();
}

void lsan_ignore_end(void)
{
    if (lsan_enable)
        lsan_enable();
}

void memcheck_ignore_begin(void)
{
#ifdef HAS_MEMCHECK_HEADER
    if (sanitizer == SANITIZER_MEMCHECK)
        VALGRIND_DISABLE_ERROR_REPORTING;
#endif
}

void memcheck_ignore_end(void)
{
#ifdef HAS_MEMCHECK_HEADER
    if (sanitizer == SANITIZER_MEMCHECK)
        VALGRIND_ENABLE_ERROR_REPORTING;
#endif
}

static void memcheck_mark(const char *start, size_t size, bool is_defined)
{
    enum { STEP = 128 << 20 }; /* memcheck warns of larger ranges */
    if (sanitizer != SANITIZER_MEMCHECK || !size || memcheck_probe(start) != 1 ||
        memcheck_probe(start + size - 1) != 1)
        return;
    for (size_t done = 0; done < size; done += STEP) {
#ifdef HAS_MEMCHECK_HEADER
        if (is_defined)
            VALGRIND_MAKE_MEM_DEFINED(start + done, smaller(size - done, STEP));
        else
            VALGRIND_MAKE_MEM_UNDEFINED(start + done, smaller(size - done, STEP));
#else
        (void)is_defined;
#endif
    }
}

void memcheck_define(const void *start, size_t size)
{
    memcheck_mark(start, size, true);
}

void memcheck_undefine(const void *start, size_t size)
{
    memcheck_mark(start, size, false);
}
