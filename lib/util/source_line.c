#include "lib/util/source_line.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cancel.h"

/* `offset` comes in as the address. */
static int find_file(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct code_address *address = context;
    uint64_t offset = address->offset - object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_LOAD ||
            offset - object->dlpi_phdr[i].p_vaddr >= object->dlpi_phdr[i].p_memsz)
            continue;
        ssize_t length =
            *object->dlpi_name
                ? snprintf(address->file, sizeof address->file, "%s", object->dlpi_name)
                : readlink("/proc/self/exe", address->file, sizeof address->file);
        address->file[length > 0 && length < (ssize_t)sizeof address->file ? length : 0] = '\0';
        address->offset = offset;
        return 1;
    }
    return 0;
}

void code_address_of(const void *return_address, struct code_address *address)
{
    /* The call lies before it, and may be the end of another line. */
    address->offset = return_address ? (uintptr_t)return_address - 1 : 0;
    address->file[0] = '\0';
    dl_iterate_phdr(find_file, address);
}

/* Leaves its first line in `text`, or nothing. */
static void run_addr2line(char *const arguments[], char *text, size_t size)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    *text = '\0';
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child;
    posix_spawn_file_actions_init(&actions);
    /* Without the program's environment, which may preload a profiler. */
    bool is_started =
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) == 0 &&
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) == 0 &&
        posix_spawnp(&child, arguments[0], &actions, NULL, arguments, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    ssize_t length = TEMP_FAILURE_RETRY(read(ends[0], text, size - 1));
    close(ends[0]);
    if (is_started)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    text[length > 0 ? length : 0] = '\0';
    text[strcspn(text, "\n")] = '\0';
}

void source_line_of(const struct code_address *address, char *text, size_t size)
{
    char offset[24];
    (void)snprintf(offset, sizeof offset, "%#" PRIx64, address->offset);
    if (!*address->file) {
        (void)snprintf(text, size, "%s", address->offset ? offset : "");
        return;
    }
    int cancel_state = cancel_disable();
    run_addr2line((char *[]){"addr2line", "-s", "-e", (char *)address->file, offset, NULL}, text,
                  size);
    cancel_restore(cancel_state);
    char *remark = strstr(text, " (discriminator");
    if (remark)
        *remark = '\0';
    if ((!*text || strchr(text, '?')) && snprintf(text, size, "%s+%s", address->file, offset) < 0)
        *text = '\0';
}
