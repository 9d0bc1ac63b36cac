#include "lib/memory/file/backing_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/shared_memory.h"
#include "common/signals.h"
#include "lib/util/host_memory.h"

#ifndef MAP_SYNC
#define MAP_SYNC 0x80000
#endif

enum { XFS_MAGIC = 0x58465342 }; /* older headers lack it */
enum { STAT_BLOCK = 512 };       /* the unit of st_blocks */
enum { OPEN_ATTEMPTS = 3 };
enum { READ_WRITE = PROT_READ | PROT_WRITE };

/* The static functions that give a bool set errno when they fail. */
static bool fail_with(int cause)
{
    errno = cause;
    return false;
}

const char *backing_file_remedy(int cause)
{
    switch (cause) {
    case ENOSPC:
    case EDQUOT:
        return "make room on its file system";
    case EFBIG:
        return "check `ulimit -f`, and the file system's limit on sizes";
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return resource_remedy(cause);
    case EIO:
        return "check its storage";
    default:
        return "check its path, its permissions and its file system";
    }
}

/* The lock belongs to the open file, so it also keeps out this process's other segments, and
 * outlasts the program's own close of that file. Network file systems share it among hosts. */
static bool set_lock(int fd, short type)
{
    return fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = type, .l_whence = SEEK_SET}) == 0;
}

static bool open_or_create(struct backing_file *file, const char *path)
{
    const int flags = O_RDWR | O_CLOEXEC | O_NOCTTY;
    file->fd = fd_above_stdio(open(path, flags | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
    file->is_new = file->fd >= 0;
    if (file->fd < 0 && errno == EEXIST)
        file->fd = fd_above_stdio(open(path, flags));
    return file->fd >= 0;
}

/* A file without a link may still be named, through /proc. */
static bool is_named(const struct stat *status, const char *path)
{
    struct stat named;
    return stat(path, &named) == 0 && named.st_dev == status->st_dev &&
           named.st_ino == status->st_ino;
}

/* NULL, or why the file cannot be had, which is "" if errno tells. */
static const char *try_to_take(struct backing_file *file, const char *path, struct stat *status)
{
    if (!open_or_create(file, path) || fstat(file->fd, status) != 0)
        return "";
    if (!S_ISREG(status->st_mode)) {
        errno = EINVAL;
        return "it is no regular file; name one";
    }
    if (!set_lock(file->fd, F_WRLCK)) {
        if (errno == EAGAIN || errno == EACCES)
            return "another rank or segment has it open; give each a file of its own";
        if (file->is_new)
            unlink(path);
        errno = ENOLCK;
        return "its file system has no locks; mount that with locks, or use another";
    }
    /* Until now, another rank could change the file, or remove it after a failed open. */
    if (fstat(file->fd, status) != 0)
        return "";
    file->old_size = (size_t)status->st_size;
    file->is_new = file->is_new && !file->old_size;
    bool is_there = status->st_nlink || is_named(status, path);
    errno = ENOENT;
    return is_there ? NULL : "";
}

static const char *take(struct backing_file *file, const char *path, struct stat *status)
{
    for (unsigned attempt = 1;; attempt++) {
        const char *obstacle = try_to_take(file, path, status);
        if (!obstacle)
            return NULL;
        fd_close(&file->fd);
        if (errno != ENOENT || attempt == OPEN_ATTEMPTS)
            return obstacle;
    }
}

static bool allocate_blocks(int fd, int mode, size_t size)
{
    /* On tmpfs a signal takes the whole allocation back, so a timer could prevent it for good. */
    sigset_t before = signals_block();
    bool is_done = TEMP_FAILURE_RETRY(fallocate(fd, mode, 0, (off_t)size)) == 0;
    int cause = errno;
    signals_restore(&before);
    return is_done || fail_with(cause);
}

/* A store allocates the blocks of a whole folio, which may reach beyond the segment's end. */
static size_t size_to_reserve(const struct backing_file *file)
{
    return larger(file->size, smaller(file->old_size, round_up(file->size, HUGE_PAGE)));
}

/* Sets `is_copy` if the file system has no way to reserve. */
static bool extend_and_reserve(struct backing_file *file, const struct stat *status,
                               const struct statfs *system)
{
    /* Growing a file past the limit would raise SIGXFSZ. */
    if (file->size > SSIZE_MAX || file->size > resource_limit(RLIMIT_FSIZE).rlim_cur)
        return fail_with(EFBIG);
    /* An allocation that cannot succeed would first fill the disk, for other programs too. */
    size_t held = (size_t)status->st_blocks * STAT_BLOCK;
    if (system->f_blocks && system->f_bsize && file->size > held &&
        (file->size - held) / (size_t)system->f_bsize > system->f_bfree)
        return fail_with(ENOSPC);
    if (system->f_type == TMPFS_MAGIC && file->size > held && file->size > memory_limit())
        return fail_with(ENOMEM);
    if (allocate_blocks(file->fd, 0, size_to_reserve(file)))
        return true;
    if (errno != EOPNOTSUPP && errno != ENOSYS)
        return false;
    file->is_copy = true;
    return file->size <= file->old_size ||
           TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)file->size)) == 0;
}

/* MAP_FAILED unless a store is sure to find its block, since it would else raise SIGBUS. That holds
 * where reserved blocks are overwritten in place. A plain cp may share those of XFS with another
 * file, so XFS is mapped only for the sake of DAX. */
static void *map_in_place(const struct backing_file *file, const struct statfs *system,
                          bool will_be_pinned)
{
    if (system->f_type == TMPFS_MAGIC)
        return mmap(NULL, file->size, READ_WRITE, MAP_SHARED, file->fd, 0);
    /* A NIC's writes dirty no page, so they would miss the storage. Linux 6.5 refuses the pin. */
    bool is_ext4 = system->f_type == EXT4_SUPER_MAGIC;
    if (will_be_pinned || !(is_ext4 || system->f_type == XFS_MAGIC))
        return MAP_FAILED;
    void *data = mmap(NULL, file->size, READ_WRITE, MAP_SHARED_VALIDATE | MAP_SYNC, file->fd, 0);
    if (data == MAP_FAILED) /* EOPNOTSUPP means that it is no DAX file */
        return is_ext4 && (errno == EOPNOTSUPP || errno == EINVAL)
                   ? mmap(NULL, file->size, READ_WRITE, MAP_SHARED, file->fd, 0)
                   : MAP_FAILED;
    if (is_ext4 || allocate_blocks(file->fd, FALLOC_FL_UNSHARE_RANGE, size_to_reserve(file)))
        return data;
    munmap(data, file->size);
    return MAP_FAILED;
}

static size_t mapped_size(const struct backing_file *file)
{
    return larger(file->size, 1);
}

static bool load_copy(struct backing_file *file)
{
    file->is_copy = true;
    if (file->size > memory_limit())
        return fail_with(ENOMEM);
    void *data = mmap(NULL, mapped_size(file), READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return false;
    file->data = data;
    if (setting_number(SETTING_HUGE_PAGES))
        madvise(data, file->size, MADV_HUGEPAGE);
    size_t stored = smaller(file->size, file->old_size);
    for (size_t done = 0; done < stored;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(file->fd, file->data + done, stored - done, (off_t)done));
        if (count <= 0)
            return fail_with(count ? errno : ENODATA);
        done += (size_t)count;
    }
    return true;
}

static bool provide_memory(struct backing_file *file, const struct stat *status,
                           bool will_be_pinned)
{
    if (!file->size)
        return load_copy(file);
    struct statfs system;
    if (fstatfs(file->fd, &system) != 0 || !extend_and_reserve(file, status, &system))
        return false;
    void *data = file->is_copy ? MAP_FAILED : map_in_place(file, &system, will_be_pinned);
    if (data == MAP_FAILED)
        return load_copy(file);
    file->data = data;
    return true;
}

/* A sync of a new file does not cover its name. Some directories cannot be read, or be synced. */
static bool sync_directory_of(const char *path)
{
    char directory[PATH_MAX] = ".";
    const char *slash = strrchr(path, '/');
    if (slash) { /* the path fits, since it has been opened */
        size_t length = (size_t)(slash - path) + 1;
        memcpy(directory, path, length);
        directory[length] = '\0';
    }
    int fd = fd_above_stdio(open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0)
        return errno == EACCES;
    bool is_synced = TEMP_FAILURE_RETRY(fsync(fd)) == 0 || errno == EINVAL;
    fd_close(&fd);
    return is_synced;
}

gaspi_return_t backing_file_open(struct backing_file *file, const char *path, size_t size,
                                 bool will_be_pinned)
{
    *file = (struct backing_file){.fd = -1};
    struct stat status;
    const char *obstacle = take(file, path, &status);
    if (obstacle && *obstacle) {
        log_line("cannot open %s as a segment: %s", path, obstacle);
        return GASPI_ERROR;
    }
    file->size = size ? size : file->old_size;
    if (!obstacle && provide_memory(file, &status, will_be_pinned) &&
        (!status.st_nlink || sync_directory_of(path)))
        return GASPI_SUCCESS;
    int cause = errno;
    log_line("cannot open %s as a segment of %zu bytes: %m; %s", path, file->size,
             backing_file_remedy(cause));
    if (!obstacle)
        backing_file_undo(file, path);
    bool lacks_room = cause == ENOSPC || cause == EDQUOT || cause == EFBIG || cause == ENOMEM;
    return lacks_room ? GASPI_ERR_MEMALLOC : GASPI_ERROR;
}

void backing_file_close(struct backing_file *file)
{
    if (file->data)
        munmap(file->data, mapped_size(file));
    file->data = NULL;
    /* Closing alone would leave the lock to the mapping of a forked child. */
    set_lock(file->fd, F_UNLCK);
    fd_close(&file->fd);
}

void backing_file_undo(struct backing_file *file, const char *path)
{
    struct stat status;
    if (fstat(file->fd, &status) == 0 && (size_t)status.st_size > file->old_size &&
        TEMP_FAILURE_RETRY(ftruncate(file->fd, (off_t)file->old_size)) != 0 && !file->is_new)
        log_line("cannot cut %s back to its %zu bytes: %m; truncate it", path, file->old_size);
    if (file->is_new)
        unlink(path);
    backing_file_close(file);
}
