#include "lib/util/cross_copy.h"

#include "lib/util/sanitizer.h"

bool cross_copy(enum cross_direction direction, pid_t pid, const struct iovec *local,
                const struct iovec *remote, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += local[i].iov_len;
    memcheck_ignore_begin();
    ssize_t copied = direction == CROSS_WRITE
                         ? process_vm_writev(pid, local, count, remote, count, 0)
                         : process_vm_readv(pid, local, count, remote, count, 0);
    memcheck_ignore_end();
    return copied == (ssize_t)size;
}
