#include "common/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/secret.h"

/* Huge pages need an address that is aligned like the file offset. */
static void *map_file(int fd, size_t offset, size_t size)
{
    size = round_up(size, (size_t)getpagesize());
    if (size < HUGE_PAGE) {
        void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
        return start == MAP_FAILED ? NULL : start;
    }
    char *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t lead = round_up((uintptr_t)room, HUGE_PAGE) - (uintptr_t)room;
    char *start =
        mmap(room + lead, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset);
    if (start == MAP_FAILED) {
        munmap(room, size + HUGE_PAGE);
        return NULL;
    }
    if (lead)
        munmap(room, lead);
    munmap(start + size, HUGE_PAGE - lead);
    madvise(start, size, MADV_HUGEPAGE);
    return start;
}

static void *create_file(int fd, size_t size, struct shared_handle *handle)
{
    struct stat file;
    void *start =
        ftruncate(fd, (off_t)size) == 0 && fstat(fd, &file) == 0 ? map_file(fd, 0, size) : NULL;
    if (start)
        *handle = (struct shared_handle){.inode = file.st_ino, .pid = getpid(), .fd = fd};
    else
        fd_close(&fd);
    return start;
}

/* System V memory has no inode, so a further page holds a random number in its place. */
static size_t identity_offset(size_t size)
{
    return round_up(size, (size_t)getpagesize());
}

static void *create_system_v(size_t size, struct shared_handle *handle)
{
    uint64_t identity;
    size_t end = identity_offset(size);
    int id = random_fill(&identity, sizeof identity)
                 ? shmget(IPC_PRIVATE, end + sizeof identity, SHM_NORESERVE | S_IRUSR | S_IWUSR)
                 : -1;
    if (id < 0)
        return NULL;
    char *start = shmat(id, NULL, 0);
    int cause = errno;
    shmctl(id, IPC_RMID, NULL); /* Linux still lets others attach it */
    errno = cause;
    if (start == MAP_FAILED)
        return NULL;
    memcpy(start + end, &identity, sizeof identity);
    munmap(start + end, sizeof identity);
    *handle = (struct shared_handle){.inode = identity, .pid = getpid(), .fd = ~id};
    return start;
}

void *shared_create(const char *purpose, size_t size, struct shared_handle *handle)
{
    /* Growing a file past the limit would raise SIGXFSZ. */
    bool fits = size <= resource_limit(RLIMIT_FSIZE).rlim_cur;
    int fd = fits ? fd_above_stdio(memfd_create(purpose, MFD_CLOEXEC)) : -1;
    int cause = fits ? errno : EFBIG;
    void *start = fd < 0 || fd_is_in_upper_half(fd) ? create_system_v(size, handle) : NULL;
    if (start)
        fd_close(&fd);
    else if (fd >= 0)
        start = create_file(fd, size, handle);
    else
        errno = cause;
    return start;
}

static void *attach_system_v(const struct shared_handle *handle, size_t size, size_t skipped)
{
    struct shmid_ds memory;
    size_t end = identity_offset(size);
    bool may_be_it = shmctl(~handle->fd, IPC_STAT, &memory) == 0 &&
                     memory.shm_segsz == end + sizeof handle->inode;
    errno = ESTALE;
    char *start = may_be_it ? shmat(~handle->fd, NULL, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        return NULL;
    bool is_it = memcmp(start + end, &handle->inode, sizeof handle->inode) == 0;
    munmap(is_it ? start + end : start, (is_it ? 0 : end) + sizeof handle->inode);
    if (is_it && skipped)
        munmap(start, skipped);
    return is_it ? start + skipped : NULL;
}

static bool is_expected(const struct stat *file, const struct shared_handle *handle)
{
    errno = ESTALE;
    return S_ISREG(file->st_mode) && file->st_nlink == 0 && file->st_ino == handle->inode;
}

static void *attach_file(int fd, const struct shared_handle *handle, size_t size, size_t skipped)
{
    struct stat file;
    return fstat(fd, &file) == 0 && is_expected(&file, handle) && file.st_size == (off_t)size
               ? map_file(fd, skipped, size - skipped)
               : NULL;
}

void *shared_attach(const struct shared_handle *handle, size_t size)
{
    return shared_attach_from(handle, size, 0);
}

void *shared_attach_from(const struct shared_handle *handle, size_t size, size_t skipped)
{
    if (handle->fd < 0)
        return attach_system_v(handle, size, skipped);
    if (handle->pid == 0)
        return attach_file(handle->fd, handle, size, skipped);
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/fd/%d", handle->pid, handle->fd);
    /* The number may belong to a device or a pipe by now, which must not even be opened. */
    struct stat file;
    if (stat(path, &file) != 0 || !is_expected(&file, handle))
        return NULL;
    int fd = fd_above_stdio(open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    void *start = fd >= 0 ? attach_file(fd, handle, size, skipped) : NULL;
    fd_close(&fd);
    return start;
}

bool shared_shows_owner(const struct shared_handle *handle)
{
    struct shmid_ds memory;
    return handle->pid > 0 && (handle->fd >= 0 || (shmctl(~handle->fd, IPC_STAT, &memory) == 0 &&
                                                   memory.shm_cpid == handle->pid));
}

int shared_duplicate(const struct shared_handle *handle)
{
    /* The number may be the program's by now, and closing a copy would drop its record locks. */
    struct stat file;
    if (fstat(handle->fd, &file) != 0 || !is_expected(&file, handle))
        return -1;
    int fd = fd_above_stdio(fcntl(handle->fd, F_DUPFD_CLOEXEC, 0));
    if (fd >= 0 && (fstat(fd, &file) != 0 || !is_expected(&file, handle)))
        fd_close(&fd);
    return fd;
}

void shared_discard(void *start, size_t size)
{
    madvise(start, size, MADV_REMOVE);
}

bool shared_collapse(void *start, size_t size)
{
    enum { COLLAPSE = 25 }; /* MADV_COLLAPSE of Linux 6.1; older kernels answer EINVAL */
    return madvise(start, size, COLLAPSE) == 0;
}
