// Breaches, memory, time and random numbers.
#include "shim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void breach(const char *format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    const char *path = getenv("OFI_SHIM_LOG");
    int fds[] = {STDERR_FILENO,
                 path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1};
    for (int i = 0; i < 2 && fds[i] >= 0; i++)
        dprintf(fds[i], "ofi shim (%s, pid %d): %s\n", profile.name ? profile.name : "no profile",
                getpid(), text);
    // ThreadSanitizer would replace the status of an _exit within dlopen.
    for (;;)
        syscall(SYS_exit_group, 86);
}

// A card needs none of the process's memory, so a short lack of it is no fault of the program.
void *allocate(size_t size)
{
    void *memory;
    for (unsigned tries = 0; !(memory = calloc(1, size)); tries++) {
        REQUIRE(tries < 10000, "the shim is out of memory");
        usleep(1000);
    }
    return memory;
}

uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 * MILLISECOND + (uint64_t)time.tv_nsec;
}

// SplitMix64.
uint64_t draw(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// Each of libfabric's tables is its own size, followed by pointers to functions.
void fill_table(void *table, size_t size, void (*entry)(void))
{
    memcpy(table, &size, sizeof size);
    for (size_t offset = sizeof size; offset < size; offset += sizeof entry)
        memcpy((char *)table + offset, &entry, sizeof entry);
}
