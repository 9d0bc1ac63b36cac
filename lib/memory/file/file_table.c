#include "lib/memory/file/file_table.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/signals.h"
#include "lib/util/remote_access.h"
#include "lib/util/sanitizer.h"

/* The worker thread has other work between two pieces, such as setting up connections. */
enum { PIECE = 16 << 20 };
enum { NAME_SIZE = 640 }; /* as much of a path as leaves room in a line for the cause */

/* Static, since a signal handler's gaspi_proc_term could not free an entry. */
static struct entry {
    _Atomic bool is_claimed;
    _Atomic uint64_t serial; /* 0 without a file */
    const void *_Atomic data;
    /* Under the lock. */
    struct backing_file file;
    uint64_t failures;
    int last_cause;
    char name[NAME_SIZE];
} entries[UINT8_MAX + 1];

/* Also held during each step, since the kernel reports a failed write to only one of two syncs. */
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t last_serial;
static _Atomic bool is_writing;

struct before_lock {
    sigset_t signals;
    int cancel_state;
};

/* A signal handler that interrupted the holder could not write the files at its exit. */
static struct before_lock lock(void)
{
    struct before_lock before = {signals_block(), cancel_disable()};
    pthread_mutex_lock(&table_lock);
    return before;
}

static void unlock(const struct before_lock *before)
{
    pthread_mutex_unlock(&table_lock);
    cancel_restore(before->cancel_state);
    signals_restore(&before->signals);
}

bool file_table_claim(gaspi_segment_id_t id)
{
    return !atomic_exchange(&entries[id].is_claimed, true);
}

void file_table_enter(gaspi_segment_id_t id, const struct backing_file *file, const char *path)
{
    struct entry *entry = &entries[id];
    struct before_lock before = lock();
    entry->file = *file;
    entry->failures = 0;
    (void)snprintf(entry->name, sizeof entry->name, "%s", path);
    entry->data = file->data;
    entry->serial = ++last_serial;
    unlock(&before);
}

static void clear(struct entry *entry)
{
    entry->serial = 0;
    entry->data = NULL;
    entry->is_claimed = false;
}

void file_table_withdraw(gaspi_segment_id_t id)
{
    struct before_lock before = lock();
    clear(&entries[id]);
    unlock(&before);
}

bool file_table_holds(gaspi_segment_id_t id, const void *memory)
{
    return entries[id].data == memory;
}

/* This and the next two give an errno, or 0. */
static int write_piece(const struct backing_file *file, size_t offset, size_t end)
{
    /* Even within the file, a write past the limit would raise SIGXFSZ. */
    int cause = end > resource_limit(RLIMIT_FSIZE).rlim_cur ? EFBIG : 0;
    /* The program and its peers may go on storing, also bytes that are undefined. */
    remote_access_begin();
    memcheck_ignore_begin();
    while (!cause && offset < end) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(file->fd, file->data + offset, end - offset, (off_t)offset));
        if (count > 0)
            offset += (size_t)count;
        else
            cause = count ? errno : EIO;
    }
    memcheck_ignore_end();
    remote_access_end();
    return cause;
}

/* Sends the piece at `offset` on its way and awaits the one before, which keeps the storage busy
 * and the last step short. */
static int pace(int fd, size_t offset)
{
    const unsigned whole_way =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    bool is_done = sync_file_range(fd, (off_t)offset, PIECE, SYNC_FILE_RANGE_WRITE) == 0 &&
                   (!offset || sync_file_range(fd, (off_t)(offset - PIECE), PIECE, whole_way) == 0);
    return is_done || errno == ENOSYS || errno == EOPNOTSUPP ? 0 : errno;
}

/* On Linux, fdatasync also covers the pages that a mapping has changed. */
static int finish(const struct backing_file *file)
{
    struct stat status;
    if (TEMP_FAILURE_RETRY(fdatasync(file->fd)) != 0 || fstat(file->fd, &status) != 0)
        return errno;
    return (size_t)status.st_size < file->size ? ENODATA : 0;
}

static void explain_failure(const struct entry *entry, gaspi_segment_id_t id)
{
    errno = entry->last_cause;
    if (errno == ENODATA)
        log_line("cannot write segment %u to %s: the file has been shortened; leave it alone while "
                 "it is open",
                 id, entry->name);
    else
        log_line("cannot write segment %u to %s: %m; %s%s", id, entry->name,
                 backing_file_remedy(errno),
                 entry->file.is_copy ? "" : ", and save the data elsewhere");
}

static bool take_step(struct entry *entry, struct write_back *write_back)
{
    const struct backing_file *file = &entry->file;
    size_t offset = write_back->offset;
    /* After a failure the kernel calls the lost pages clean, and the next fdatasync succeeds. A
     * copy is written anew, so only a mapping's failure is for good. */
    if (!offset && file->is_copy)
        write_back->failures_before = entry->failures;
    if (entry->failures == write_back->failures_before) {
        size_t end = write_back->offset = smaller(offset + PIECE, file->size);
        int cause = file->is_copy ? write_piece(file, offset, end) : 0;
        if (!cause)
            cause = end < file->size ? pace(file->fd, offset) : finish(file);
        if (!cause)
            return end == file->size;
        entry->failures++;
        entry->last_cause = cause;
    }
    write_back->cause = entry->last_cause;
    explain_failure(entry, write_back->id);
    return true;
}

struct write_back write_back_of(gaspi_segment_id_t id)
{
    return (struct write_back){.id = id, .serial = entries[id].serial};
}

bool write_back_step(struct write_back *write_back)
{
    struct entry *entry = &entries[write_back->id];
    struct before_lock before = lock();
    write_back->is_file_gone = !write_back->serial || entry->serial != write_back->serial;
    is_writing = true;
    bool is_over = write_back->is_file_gone || take_step(entry, write_back);
    is_writing = false;
    unlock(&before);
    return is_over;
}

bool file_table_is_writing(void)
{
    return is_writing;
}

static bool write_whole(gaspi_segment_id_t id)
{
    struct write_back write_back = write_back_of(id);
    while (write_back.serial && !write_back_step(&write_back))
        continue;
    return !write_back.cause;
}

bool file_table_close(gaspi_segment_id_t id)
{
    struct entry *entry = &entries[id];
    if (!entry->serial)
        return true;
    bool is_written = write_whole(id);
    struct before_lock before = lock();
    backing_file_close(&entry->file);
    clear(entry);
    unlock(&before);
    return is_written;
}

static bool for_all(bool (*act)(gaspi_segment_id_t id))
{
    bool are_written = true;
    for (unsigned id = 0; id <= UINT8_MAX; id++)
        are_written &= act((gaspi_segment_id_t)id);
    return are_written;
}

bool file_table_close_all(void)
{
    return for_all(file_table_close);
}

bool file_table_write_all(void)
{
    return for_all(write_whole);
}
