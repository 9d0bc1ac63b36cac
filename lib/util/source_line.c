#include "lib/util/source_line.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/signals.h"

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

/* Not by posix_spawn, whose file actions allocate: the caller may have crashed inside malloc. */
static pid_t start(char *const arguments[], int output)
{
    /* No handler of the program's may run in the child, which shares its memory. */
    sigset_t before = signals_block();
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t child = vfork();
    if (child == 0) {
        if (output == STDOUT_FILENO)
            fcntl(output, F_SETFD, 0);
        else
            dup3(output, STDOUT_FILENO, 0);
        close(STDERR_FILENO);
        /* Without the program's environment, which may preload a profiler. */
        execvpe(arguments[0], arguments, (char *[]){NULL});
        _exit(1);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    signals_restore(&before);
    return child;
}

/* Leaves its first line in `text`, or nothing. */
static void run_addr2line(char *const arguments[], char *text, size_t size)
{
    int ends[2];
    *text = '\0';
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child = start(arguments, ends[1]);
    close(ends[1]);
    ssize_t length = TEMP_FAILURE_RETRY(read(ends[0], text, size - 1));
    close(ends[0]);
    if (child > 0)
        (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    text[length > 0 ? length : 0] = '\0';
    text[strcspn(text, "\n")] = '\0';
}

static void look_up(const struct code_address *address, char *options, char *text, size_t size)
{
    char offset[24];
    (void)snprintf(offset, sizeof offset, "%#" PRIx64, address->offset);
    if (!*address->file) {
        (void)snprintf(text, size, "%s", address->offset ? offset : "");
        return;
    }
    int cancel_state = cancel_disable();
    run_addr2line((char *[]){"addr2line", options, "-e", (char *)address->file, offset, NULL}, text,
                  size);
    cancel_restore(cancel_state);
    char *remark = strstr(text, " (discriminator");
    if (remark)
        *remark = '\0';
    if (*text && !strchr(text, '?'))
        return;
    /* A file without lines may still have the function's name. */
    char *place = *text == '?' ? NULL : strstr(text, " at ");
    size_t kept = place ? (size_t)(place - text) + strlen(" at ") : 0;
    if (snprintf(text + kept, size - kept, "%s+%s", address->file, offset) < 0)
        *text = '\0';
}

void source_line_of(const struct code_address *address, char *text, size_t size)
{
    look_up(address, "-s", text, size);
}

void source_frame_of(const struct code_address *address, char *text, size_t size)
{
    look_up(address, "-spfC", text, size);
}
