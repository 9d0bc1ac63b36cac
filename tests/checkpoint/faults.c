/* Fails each call to the file system in turn, on each rank, in a save and in a load. It also checks
 * the order of syncs and renames. Each of two ranks has its stderr in "log.RANK". */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "checkpoint/directory.h"
#include "checkpoint/store.h"
#include "tests/checkpoint/parts.h"

/* For the main thread, while it is in the call under test. */
static _Thread_local struct {
    bool is_on;
    long countdown;
    int shortage;       /* the errno, in place of that of a bad disk */
    const char *failed; /* the call that has been failed */
    char order[16];     /* f for the sync of a file, d for that of a directory, r for a rename */
    bool has_rival, is_rival;
} probe;

static bool fails(const char *call)
{
    if (!probe.is_on || --probe.countdown != 0)
        return false;
    probe.failed = call;
    errno = probe.shortage ? probe.shortage : strcmp(call, "write") == 0 ? ENOSPC : EIO;
    return true;
}

/* The library also wakes its threads by writes. */
static bool is_file(int fd);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
#define WRAP(type, call, parameters, arguments, applies, failure)                                  \
    type __real_##call parameters;                                                                 \
    type __wrap_##call parameters;                                                                 \
    type __wrap_##call parameters                                                                  \
    {                                                                                              \
        return probe.is_on && (applies) && fails(#call) ? (failure) : __real_##call arguments;     \
    }

static bool is_checkpoint(const char *path)
{
    return strncmp(path, "saves", strlen("saves")) == 0;
}

static bool note(char event)
{
    size_t length = strlen(probe.order);
    CHECK(length + 1 < sizeof probe.order);
    probe.order[length] = event;
    return true;
}

/* Another group begins a save of the name, and gets as far as its first rmdir. */
static void admit_rival(void)
{
    static const struct save_series series = {.directory = "saves", .name = "state"};
    probe.has_rival = false;
    probe.is_rival = true;
    CHECK(directory_prepare(&series, &(uint64_t){0}));
    probe.is_rival = false;
}

static bool note_sync(int fd)
{
    if (probe.has_rival && !is_file(fd))
        admit_rival();
    return note(is_file(fd) ? 'f' : 'd');
}

static bool is_reached(const char *path)
{
    if (probe.is_rival)
        probe.countdown = 1;
    return is_checkpoint(path);
}

// clang-format off
WRAP(int, open, (const char *path, int flags, mode_t mode), (path, flags, mode), is_checkpoint(path), -1)
WRAP(ssize_t, read, (int fd, void *bytes, size_t size), (fd, bytes, size), is_file(fd), -1)
WRAP(ssize_t, write, (int fd, const void *bytes, size_t size), (fd, bytes, size), is_file(fd), -1)
WRAP(int, fstat, (int fd, struct stat *status), (fd, status), is_file(fd), -1)
WRAP(int, lstat, (const char *path, struct stat *status), (path, status), is_checkpoint(path), -1)
WRAP(int, fsync, (int fd), (fd), note_sync(fd), -1)
WRAP(int, rename, (const char *from, const char *to), (from, to), note('r'), -1)
WRAP(int, unlink, (const char *path), (path), is_checkpoint(path), -1)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), is_checkpoint(path), -1)
WRAP(int, rmdir, (const char *path), (path), is_reached(path), -1)
WRAP(DIR *, opendir, (const char *path), (path), is_checkpoint(path), NULL)
WRAP(struct dirent *, readdir, (DIR *listing), (listing), true, NULL)
// clang-format on
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static bool is_file(int fd)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/member-");
}

static void arm(bool is_victim, long call)
{
    CHECK(ftruncate(STDERR_FILENO, 0) == 0);
    memset(&probe, 0, sizeof probe);
    probe.countdown = is_victim ? call : 0;
    probe.is_on = true;
}

static bool is_so_anywhere(int condition)
{
    OK(gaspi_allreduce(&condition, &condition, 1, GASPI_OP_MAX, GASPI_TYPE_INT, GASPI_GROUP_ALL,
                       GASPI_BLOCK));
    return condition;
}

/* Whether a call has been failed at any rank. If that has had an effect, it must have its line. */
static bool disarm(bool has_effect)
{
    probe.is_on = false;
    char text[1024] = "";
    CHECK(pread(STDERR_FILENO, text, sizeof text - 1, 0) >= 0);
    if (probe.failed && has_effect)
        CHECK(strstr(text, " saves") &&
              (strstr(text, strerror(EIO)) || strstr(text, strerror(ENOSPC))));
    bool has_struck = is_so_anywhere(probe.failed != NULL);
    CHECK(has_struck || !has_effect);
    return has_struck;
}

/* What a later job would load. */
static unsigned long load_from_files(void)
{
    store_close();
    return load_all(GASPI_GROUP_ALL);
}

static unsigned long sweep_saves(gaspi_rank_t victim, unsigned long version)
{
    bool has_struck = true;
    for (long call = 1; has_struck; call++) {
        OK(save(++version));
        arm(me == victim, call);
        gaspi_return_t status = save(version + 1);
        CHECK(status == GASPI_SUCCESS || status == GASPI_ERROR);
        has_struck = disarm(status != GASPI_SUCCESS);
        CHECK(is_so_anywhere(status != GASPI_SUCCESS) == (status != GASPI_SUCCESS));
        if (status == GASPI_SUCCESS) {
            CHECK(strcmp(probe.order, me ? "f" : "fdrd") == 0);
            CHECK(!probe.failed || !strstr("write fsync rename mkdir", probe.failed));
            version++;
        }
        CHECK(load_all(GASPI_GROUP_ALL) == version && load_from_files() == version);
        CHECK(has_struck || call > 6);
    }
    return version;
}

/* A file that cannot be read counts as damaged, and a directory that cannot fails the load. */
static void sweep_loads(gaspi_rank_t victim, unsigned long version)
{
    bool has_struck = true;
    for (long call = 1; has_struck; call++) {
        arm(me == victim, call);
        unsigned long loaded = load(me, NULL, GASPI_GROUP_ALL);
        has_struck = disarm(loaded != version);
        CHECK(has_struck ? loaded == version - 1 || loaded == 0 : call > 5);
        CHECK(load_all(GASPI_GROUP_ALL) == version);
    }
}

/* A shortage must not pass for a missing save. Its rank continues the call, and the others wait. */
static void sweep_shortages(gaspi_rank_t victim, unsigned long version, int cause)
{
    bool has_struck = true;
    for (long call = 1; has_struck; call++) {
        arm(me == victim, call);
        probe.shortage = cause;
        gaspi_size_t size = 0;
        unsigned long loaded = 0;
        gaspi_return_t status = gaspix_checkpoint_load("state", me, NULL, &size, &loaded, NULL,
                                                       GASPI_GROUP_ALL, GASPI_BLOCK);
        CHECK(status == (probe.failed ? GASPI_ERR_MEMALLOC : GASPI_SUCCESS));
        if (probe.failed)
            OK(gaspix_checkpoint_load("state", me, NULL, &size, &loaded, NULL, GASPI_GROUP_ALL,
                                      GASPI_BLOCK));
        CHECK(loaded == version);
        has_struck = disarm(false);
    }
}

/* The directory may hold a later save than the one in memory. */
static void fail_listing(unsigned long version)
{
    OK(save(version));
    arm(me == 0, 1);
    CHECK(load(me, NULL, GASPI_GROUP_ALL) == 0);
    disarm(true);
}

/* The rival removes the files after the first member has seen them all, and before its rename. */
static void lose_to_rival(unsigned long version)
{
    arm(false, 0);
    probe.has_rival = me == 0;
    CHECK(save(version + 1) == GASPI_ERROR);
    disarm(false);
    CHECK(load_from_files() == version);
    OK(save(version + 1));
    glob_t saves;
    CHECK(glob("saves/state.*[a-z]", 0, NULL, &saves) == GLOB_NOMATCH);
}

int main(void)
{
    setenv("GASPI_CHECKPOINT_DIR", "saves", 1);
    start();
    char log[32];
    snprintf(log, sizeof log, "log.%u", me);
    CHECK(freopen(log, "a+", stderr) && setvbuf(stderr, NULL, _IONBF, 0) == 0);
    unsigned long version = 0;
    for (gaspi_rank_t victim = 0; victim < ranks; victim++) {
        version = sweep_saves(victim, version);
        sweep_loads(victim, version);
        sweep_shortages(victim, version, victim ? EMFILE : ENOMEM);
    }
    fail_listing(++version);
    lose_to_rival(version);
    OK(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}
