#include "tests/exhaustion/fault_injection.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/common.h"

enum { BLOCKS_MAX = 4096 };

extern const char __executable_start[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    enum resource resource;
    unsigned first, length, requests, failures;
    char place[64];
} injection;
/* By address, since the library also frees what libc and PMIx have allocated for it. */
static const void *blocks[BLOCKS_MAX];
static long block_count;
static _Atomic long mapped_bytes, threads;

void injection_begin(enum resource resource, unsigned first, unsigned length)
{
    pthread_mutex_lock(&lock);
    injection.resource = resource;
    injection.first = first;
    injection.length = length;
    injection.requests = injection.failures = 0;
    strcpy(injection.place, "nothing"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    pthread_mutex_unlock(&lock);
}

void injection_end(void)
{
    pthread_mutex_lock(&lock);
    injection.length = 0;
    pthread_mutex_unlock(&lock);
}

unsigned injection_failures(void)
{
    pthread_mutex_lock(&lock);
    unsigned failures = injection.failures;
    pthread_mutex_unlock(&lock);
    return failures;
}

const char *injection_place(void)
{
    return injection.place;
}

static bool is_denied(enum resource resource, const char *function, const char *this_thread)
{
    static const int causes[] = {[MEMORY] = ENOMEM, [DESCRIPTORS] = EMFILE, [THREADS] = EAGAIN};
    pthread_mutex_lock(&lock);
    bool is_due =
        resource == injection.resource && ++injection.requests - injection.first < injection.length;
    if (is_due && injection.failures++ == 0)
        snprintf(injection.place, sizeof injection.place, "%s at %#tx", function,
                 this_thread - 1 - __executable_start);
    pthread_mutex_unlock(&lock);
    if (is_due)
        errno = causes[resource];
    return is_due;
}

#define DENIED(resource, name) is_denied(resource, #name, __builtin_return_address(0))
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name

static void *remember(void *block)
{
    pthread_mutex_lock(&lock);
    if (block_count == BLOCKS_MAX)
        abort();
    if (block)
        blocks[block_count++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void forget(const void *block)
{
    pthread_mutex_lock(&lock);
    for (long i = 0; i < block_count; i++)
        if (blocks[i] == block)
            blocks[i] = blocks[--block_count];
    pthread_mutex_unlock(&lock);
}

#define GIVES(resource, type, failure, keep, name, parameters, ...)                                \
    WRAP(name);                                                                                    \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return DENIED(resource, name) ? (failure) : keep(__real_##name(__VA_ARGS__));              \
    }
#define BLOCK(type, ...) GIVES(MEMORY, type, NULL, remember, __VA_ARGS__)
#define DESCRIPTOR(...) GIVES(DESCRIPTORS, int, -1, , __VA_ARGS__)

// clang-format off
BLOCK(void *, malloc, (size_t size), size)
BLOCK(void *, calloc, (size_t count, size_t size), count, size)
BLOCK(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
BLOCK(char *, strdup, (const char *text), text)
BLOCK(char *, strndup, (const char *text, size_t size), text, size)
GIVES(MEMORY, void *, NULL, , tsearch,
      (const void *key, void **root, int (*compare)(const void *, const void *)),
      key, root, compare)

DESCRIPTOR(socket, (int family, int type, int protocol), family, type, protocol)
DESCRIPTOR(socketpair, (int family, int type, int protocol, int ends[2]),
           family, type, protocol, ends)
DESCRIPTOR(accept4, (int fd, __SOCKADDR_ARG address, socklen_t *size, int flags),
           fd, address, size, flags)
DESCRIPTOR(memfd_create, (const char *name, unsigned flags), name, flags)
DESCRIPTOR(eventfd, (unsigned count, int flags), count, flags)
DESCRIPTOR(pipe2, (int ends[2], int flags), ends, flags)
DESCRIPTOR(epoll_create1, (int flags), flags)
DESCRIPTOR(timerfd_create, (int clock, int flags), clock, flags)
GIVES(DESCRIPTORS, FILE *, NULL, , fopen, (const char *path, const char *mode), path, mode)
GIVES(DESCRIPTORS, DIR *, NULL, , opendir, (const char *path), path)
// clang-format on

WRAP(open);
int __wrap_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return DENIED(DESCRIPTORS, open) ? -1 : __real_open(path, flags, mode);
}

/* It allocates for the first line. */
WRAP(getline);
ssize_t __wrap_getline(char **line, size_t *size, FILE *file)
{
    return !*line && DENIED(MEMORY, getline) ? -1 : __real_getline(line, size, file);
}

/* What glibc's header makes of getline. */
WRAP(__getdelim);
ssize_t __wrap___getdelim(char **line, size_t *size, int end, FILE *file)
{
    return !*line && DENIED(MEMORY, getline) ? -1 : __real___getdelim(line, size, end, file);
}

WRAP(realloc);
void *__wrap_realloc(void *block, size_t size)
{
    if (DENIED(MEMORY, realloc))
        return NULL;
    forget(block);
    return remember(__real_realloc(block, size));
}

WRAP(reallocarray);
void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    if (DENIED(MEMORY, reallocarray))
        return NULL;
    forget(block);
    return remember(__real_reallocarray(block, count, size));
}

WRAP(free);
void __wrap_free(void *block)
{
    forget(block);
    __real_free(block);
}

static long whole_pages(size_t size)
{
    return (long)round_up(size, (size_t)getpagesize());
}

WRAP(mmap);
void *__wrap_mmap(void *address, size_t size, int access, int flags, int fd, off_t offset)
{
    void *start =
        DENIED(MEMORY, mmap) ? MAP_FAILED : __real_mmap(address, size, access, flags, fd, offset);
    if (start != MAP_FAILED && !(flags & MAP_FIXED))
        mapped_bytes += whole_pages(size);
    return start;
}

WRAP(shmat);
void *__wrap_shmat(int id, const void *address, int flags)
{
    struct shmid_ds memory;
    void *start = DENIED(MEMORY, shmat) ? MAP_FAILED : __real_shmat(id, address, flags);
    if (start != MAP_FAILED && shmctl(id, IPC_STAT, &memory) == 0)
        mapped_bytes += whole_pages(memory.shm_segsz);
    return start;
}

WRAP(munmap);
int __wrap_munmap(void *start, size_t size)
{
    mapped_bytes -= whole_pages(size);
    return __real_munmap(start, size);
}

WRAP(pthread_create);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument)
{
    int cause = DENIED(THREADS, pthread_create)
                    ? errno
                    : __real_pthread_create(thread, attributes, body, argument);
    threads += cause == 0;
    return cause;
}

WRAP(pthread_join);
int __wrap_pthread_join(pthread_t thread, void **result)
{
    threads--;
    return __real_pthread_join(thread, result);
}

WRAP(pthread_detach);
int __wrap_pthread_detach(pthread_t thread)
{
    threads--;
    return __real_pthread_detach(thread);
}

struct holdings injection_holdings(void)
{
    pthread_mutex_lock(&lock);
    struct holdings held = {
        .blocks = block_count, .mapped_bytes = mapped_bytes, .threads = threads};
    pthread_mutex_unlock(&lock);
    DIR *descriptors = __real_opendir("/proc/self/fd");
    if (!descriptors)
        abort();
    while (readdir(descriptors))
        held.descriptors++;
    closedir(descriptors);
    return held;
}
