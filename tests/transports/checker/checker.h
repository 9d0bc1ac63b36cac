/* A library to preload over libibverbs. It ends a process that does what a real card would reject,
 * and can make the device look smaller or fail. docs/developing/testing.md lists its settings. */
#ifndef FARSIDE_TESTS_CHECKER_H
#define FARSIDE_TESTS_CHECKER_H

#include <infiniband/verbs.h>
#include <stdbool.h>

/* For programs, which find it with dlsym. After `skip` more occasions, the fault fires once.
 * It is the name of a call, or "write", "read", "send" or "atomic" for an error completion.
 * `code` is the errno or the completion's status. With "stall", and any code but 0, a read and the
 * rest of its chain stay in their send queue until the next post to that. With "signal", a post
 * raises the signal `code`. */
void checker_inject(const char *fault, unsigned skip, int code);
/* The same, but the fault fires on every occasion until another, or NULL, is injected. */
void checker_inject_always(const char *fault, int code);
/* True until it has fired. */
bool checker_is_armed(void);
/* Whether that key was registered with IBV_ACCESS_RELAXED_ORDERING. */
bool checker_is_relaxed(uint32_t lkey);

/* The posts to send queues of the threads that have called checker_take_counts. */
struct checker_counts {
    unsigned doorbells;
    unsigned chains; /* doorbells for several requests, which mlx5 cannot ring by BlueFlame */
    unsigned requests, completions, fences;
    unsigned round_trips; /* in a row, among those requests whose completions have been polled */
    unsigned inline_max;  /* that the last request's queue pair has asked for */
};
/* Returns the counts since its last call. */
struct checker_counts checker_take_counts(void);

enum { CHECKER_VENDOR_ERROR = 0x81 }; /* of an injected completion */

#pragma GCC visibility push(hidden)

/* The function that this library's own hides. */
#define REAL(function) ((__typeof__(&(function)))real_function("libibverbs.so.1", #function))
void *real_function(const char *library, const char *name);

_Noreturn void violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
void check_limit(const char *name, long long wanted, long long limit);
/* Zero-filled; never NULL. */
void *allocate(size_t size);

/* The number given in VERBS_CHECKER, or `otherwise`. */
int option(const char *name, int otherwise);
/* The code of the fault if it fires now, which is also left in errno. Otherwise 0. */
int fault_fires(const char *fault);

/* An open device, as the program is told of it. */
struct nic {
    struct nic *next;
    struct ibv_context *context;
    struct ibv_context_ops provider;
    struct ibv_device_attr limits;
};
const struct nic *nic_of(const struct ibv_context *context);
uint32_t nic_message_max(struct ibv_context *context, uint8_t port);
/* The domain that a pretended parent domain stands for, or the argument. */
struct ibv_pd *real_domain(struct ibv_pd *pd);

#pragma GCC visibility pop

#endif
