/* What the library tells ThreadSanitizer, AddressSanitizer and valgrind's memcheck, when a program
 * brings one of them along.
 *
 * ThreadSanitizer sees the library's calls of libc but not its atomics, and nothing of other
 * processes. So it is told to ignore the library's accesses, and each call states what it orders. A
 * library that is itself built with ThreadSanitizer does neither, so that its own races show. */
#ifndef FARSIDE_SANITIZER_H
#define FARSIDE_SANITIZER_H

#include <stdbool.h>

#include "common/common.h"

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define IS_BUILT_WITH_TSAN true
#endif
#endif
#ifndef IS_BUILT_WITH_TSAN
#define IS_BUILT_WITH_TSAN false
#endif

/* ThreadSanitizer's, or NULL. They cover writes too. */
void AnnotateIgnoreReadsBegin(const char *file, int line) __attribute__((weak));
void AnnotateIgnoreReadsEnd(const char *file, int line) __attribute__((weak));

enum sanitizer { SANITIZER_NONE, SANITIZER_THREAD, SANITIZER_MEMCHECK };

/* Fixed once the library is loaded. Unless it is SANITIZER_NONE, no call takes a fast path. */
extern INTERNAL enum sanitizer sanitizer;

/* What a call orders. Any call may let another thread of this rank go on. */
enum call_order {
    ORDER_NOTHING = 0,
    ORDER_BEFORE_RANKS = 1,  /* other ranks may learn of it, and then write here */
    ORDER_AFTER_THREADS = 2, /* it may learn of this rank's other threads and requests */
    ORDER_AFTER_RANKS = 4,   /* it may learn of other ranks' writes */
    ORDER_AFTER_ALL = ORDER_AFTER_THREADS | ORDER_AFTER_RANKS,
    ORDER_ALL = ORDER_BEFORE_RANKS | ORDER_AFTER_ALL,
};

/* These do nothing without their tool. */

/* ThreadSanitizer: at the start and at the end of a call. */
void tsan_release_for(enum call_order order);
void tsan_acquire_for(enum call_order order);

/* ThreadSanitizer: the thread's accesses in between are not checked. It must not end there, or call
 * exit or _exit. */
void tsan_ignore_begin(void);
void tsan_ignore_end(void);

/* ThreadSanitizer takes a transfer for an access by one of these two threads, which are fibers. */
enum transfer_thread { OWN_REQUESTS, OTHER_RANKS };

struct tsan_access {
    const void *start;
    size_t size;
    bool is_write;
    const void *caller; /* a return address for the report, or NULL */
};

void tsan_fibers_open(void);
void tsan_fibers_close(void);
/* The access follows all that may have caused it, and precedes the calls that may learn of it. */
void tsan_note_transfer(enum transfer_thread thread, struct tsan_access access);

/* AddressSanitizer: the thread leaves its frames without returning from them. */
void asan_abandon_frames(void);

/* LeakSanitizer: what the thread allocates in between is no leak. */
void lsan_ignore_begin(void);
void lsan_ignore_end(void);

/* Memcheck: the thread's errors in between are not reported. For sending a program's data, of which
 * padding is a legitimate part. */
void memcheck_ignore_begin(void);
void memcheck_ignore_end(void);

/* Memcheck: the memory counts as initialised, unless it has been freed; or as uninitialised. */
void memcheck_define(const void *start, size_t size);
void memcheck_undefine(const void *start, size_t size);

#endif
