/* Segments on files, mapped and copied, on sound storage and on storage that fails. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Recovery.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/suite/requests.h"

enum { FILED = 1, OTHER = 2, NEVER_REGISTERED = FIRST_RESERVED_SEGMENT + 41 };
enum { SIZE = 200003, MORE = 7001 };

/* The library's calls of these two end here, where the storage can be made to misbehave. */

static _Atomic int allocation_fault, sync_fault; /* an errno; the second strikes once */
static _Atomic bool are_syncs_held;
static _Atomic unsigned syncs_begun;

__attribute__((visibility("default"))) int fallocate(int fd, int mode, off_t offset, off_t len)
{
    int fault = allocation_fault;
    if (!fault)
        return (int)syscall(SYS_fallocate, fd, mode, offset, len);
    if (fault == ENOSPC) /* as on ext4, which keeps what it has got */
        syscall(SYS_fallocate, fd, mode, offset, len - 1);
    errno = fault;
    return -1;
}

__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    syncs_begun++;
    while (are_syncs_held)
        nap(1);
    int fault = atomic_exchange(&sync_fault, 0);
    if (!fault)
        return (int)syscall(SYS_fdatasync, fildes);
    errno = fault;
    return -1;
}

/* The first is mapped or copied, as the file system and the transport allow. */
enum way { IN_TMPDIR, MAPPED, COPIED, WAYS };

static char directory[256], path[300];

static bool has_tmpfs(void)
{
    struct statfs system;
    return statfs("/dev/shm", &system) == 0 && system.f_type == TMPFS_MAGIC;
}

static void make_directory(enum way way)
{
    const char *parent = way != IN_TMPDIR && has_tmpfs() ? "/dev/shm" : getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/gaspi-test.XXXXXX", parent ? parent : "/tmp");
    EXPECT(mkdtemp(directory));
    snprintf(path, sizeof path, "%s/data", directory);
    allocation_fault = way == COPIED ? EOPNOTSUPP : 0;
}

static void remove_directory(void)
{
    allocation_fault = 0;
    unlink(path);
    EXPECT(rmdir(directory) == 0);
}

static void in_each_way(void (*body)(enum way way))
{
    new_segment(0, SIZE);
    for (enum way way = 0; way != WAYS; way++) {
        make_directory(way);
        body(way);
        remove_directory();
        SYNC();
    }
}

static uint8_t *open_for_all(size_t size)
{
    OK(gaspix_segment_open(FILED, path, size));
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        OK(gaspi_segment_register(FILED, rank, BLOCK));
    SYNC();
    return base_of(FILED);
}

static size_t size_of_file(void)
{
    struct stat status;
    EXPECT(stat(path, &status) == 0);
    return (size_t)status.st_size;
}

static void read_file(void *bytes, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    EQUAL(read(fd, bytes, size), size);
    close(fd);
}

#define VERIFY_FILE(size, seed) verify_file(HERE, (size), (seed))

static void verify_file(const char *place, size_t size, uint64_t seed)
{
    uint8_t *content = allocate(size);
    read_file(content, size);
    verify(place, content, size, seed);
    free(content);
}

static bool is_mapped(void)
{
    uint8_t *data = base_of(FILED), before, after;
    read_file(&before, 1);
    data[0] ^= 1;
    read_file(&after, 1);
    data[0] ^= 1;
    return after != before;
}

/* The call gives the code, and a line with the file's name and those words. */
#define FAILS(code, words, call)                                                                   \
    (capture_stderr(), expect_code(HERE, #call, (call), (code)), expect_line(HERE, (words)))

static int captured, real_stderr;

static void capture_stderr(void)
{
    captured = memfd_create("stderr", MFD_CLOEXEC);
    real_stderr = dup(STDERR_FILENO);
    EXPECT(dup2(captured, STDERR_FILENO) == STDERR_FILENO);
}

static void expect_line(const char *place, const char *words)
{
    char text[2048] = "";
    EXPECT(dup2(real_stderr, STDERR_FILENO) == STDERR_FILENO);
    EXPECT(pread(captured, text, sizeof text - 1, 0) >= 0);
    close(captured);
    close(real_stderr);
    if (!strstr(text, directory) || !strstr(text, words))
        fail(place, "stderr has '%s'", text);
}

static size_t reopen(size_t size)
{
    gaspi_size_t actual;
    OK(gaspi_segment_delete(FILED));
    OK(gaspix_segment_open(FILED, path, size));
    OK(gaspi_segment_size(FILED, me, &actual));
    return actual;
}

static void create_and_reopen(enum way way)
{
    OK(gaspix_segment_open(FILED, path, 0));
    OK(gaspix_segment_sync(FILED, me, BLOCK));
    EQUAL(size_of_file(), 0);
    EQUAL(reopen(SIZE), SIZE);
    struct stat status;
    EXPECT(stat(path, &status) == 0 && !(status.st_mode & (S_IRWXG | S_IRWXO)));
    EQUAL(status.st_size, SIZE);
    if (way == COPIED)
        EXPECT(!is_mapped());
    if (way == MAPPED && has_tmpfs())
        EXPECT(is_mapped() && status.st_blocks * 512 >= SIZE);
    VERIFY_ALL_ARE(base_of(FILED), SIZE, 0);
    fill(base_of(FILED), SIZE, me);

    EQUAL(reopen(0), SIZE);
    VERIFY(base_of(FILED), SIZE, me);
    EQUAL(reopen(5000), 5000);
    VERIFY(base_of(FILED), 5000, me);
    EQUAL(reopen(SIZE + MORE), SIZE + MORE);
    VERIFY(base_of(FILED), SIZE, me);
    VERIFY_ALL_ARE(base_of(FILED) + SIZE, MORE, 0);
    OK(gaspi_segment_delete(FILED));
    EQUAL(size_of_file(), SIZE + MORE);
    VERIFY_FILE(SIZE, me);
}

static void file_is_extended_and_never_shortened(void)
{
    in_each_way(create_and_reopen);
}

static void write_and_sync(enum way way)
{
    uint8_t *data = open_for_all(SIZE);
    for (unsigned round = 0; round < 2; round++) {
        fill(base_of(0), SIZE, mix(round + 2 * way, me));
        OK(gaspi_write(0, 0, next, FILED, 0, SIZE - 100, 1, BLOCK));
        OK(gaspi_write(0, SIZE - 100, next, FILED, SIZE - 100, 100, 2, BLOCK));
        OK(gaspi_wait(1, BLOCK));
        OK(gaspi_wait(2, BLOCK));
        POLL(gaspix_segment_sync(FILED, next, round ? GASPI_TEST : BLOCK));
        tell(FILED, next, 0, 1);
        TAKE(FILED, 0);
        VERIFY_FILE(SIZE, mix(round + 2 * way, previous));
        SYNC();
    }
    fill(data, SIZE, me);
    OK(gaspix_segment_sync(FILED, me, BLOCK));
    VERIFY_FILE(SIZE, me);
    SYNC();
    OK(gaspi_read(0, 0, next, FILED, 0, SIZE, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    VERIFY(base_of(0), SIZE, next);
    OK(gaspi_write_notify(FILED, 0, previous, 0, 0, 0, 1, 1, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    TAKE(0, 1);
    OK(gaspi_write_notify(FILED, 0, next, 0, 0, SIZE, 2, 1, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    TAKE(0, 2);
    VERIFY(base_of(0), SIZE, previous);
    SYNC();
    OK(gaspi_segment_delete(FILED));
}

static void sync_stores_what_was_written(void)
{
    in_each_way(write_and_sync);
}

static void update_and_sync(enum way way)
{
    (void)way;
    enum { ADDED = GASPIX_LOCK_SIZE / 8, TYPED, GUARDED, SUMS, WORDS = SUMS + 4 };
    const unsigned long terms[2] = {1, 2};
    unsigned long *scratch = (void *)base_of(0), words[WORDS];
    open_for_all(sizeof words);
    OK(gaspi_atomic_fetch_add(FILED, ADDED * 8UL, 0, 3, &(gaspi_atomic_value_t){0}, BLOCK));
    add_to_word(FILED, TYPED * 8UL, 0, 5);
    REQUEST(0, .action = GASPIX_ACCUMULATE, .rank = 0, .data = terms, .size = 8, .repeat = {2},
            .remote = {.segment = FILED, .offset = SUMS * 8UL, .stride = {16}},
            .operation = GASPIX_OP_SUM, .type = GASPI_TYPE_ULONG);
    OK(gaspix_lock(FILED, 0, 0, GASPIX_EXCLUSIVE, BLOCK));
    OK(gaspi_read(0, 0, 0, FILED, GUARDED * 8UL, 8, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    *scratch += 7;
    OK(gaspi_write(0, 0, 0, FILED, GUARDED * 8UL, 8, 0, BLOCK));
    OK(gaspix_unlock(FILED, 0, 0, BLOCK));
    OK(gaspi_wait(0, BLOCK));
    OK(gaspix_segment_sync(FILED, 0, BLOCK));
    SYNC();
    if (me == 0) {
        read_file(words, sizeof words);
        EQUAL(words[ADDED], 3 * ranks);
        EQUAL(words[TYPED], 5 * ranks);
        EQUAL(words[GUARDED], 7 * ranks);
        EXPECT(words[SUMS] == ranks && !words[SUMS + 1] && words[SUMS + 2] == 2UL * ranks);
    }
    OK(gaspi_segment_delete(FILED));
}

static void atomics_accumulates_and_locks_reach_the_file(void)
{
    in_each_way(update_and_sync);
}

static void await_syncs(unsigned count)
{
    while (syncs_begun < count)
        nap(1);
}

/* Rank 0's storage stands still, while rank 1 writes again behind a sync that has timed out. */
static void sync_on_slow_storage(gaspi_timeout_t timeout)
{
    new_segment(0, SIZE);
    make_directory(COPIED);
    open_for_all(SIZE);
    syncs_begun = 0;
    are_syncs_held = me == 0;
    SYNC();
    if (me != 0)
        TIMES_OUT(gaspix_segment_sync(FILED, 0, GASPI_TEST));
    else
        await_syncs(1);
    SYNC();
    TIMES_OUT(gaspix_segment_sync(FILED, 0, 2));
    OK(gaspi_proc_ping(0, BLOCK));
    SYNC();
    are_syncs_held = false;
    if (me != 1)
        POLL(gaspix_segment_sync(FILED, 0, GASPI_TEST));
    SYNC();
    if (me == 0) { /* all callers have shared two write-backs, and continuing has begun none */
        EXPECT(syncs_begun <= 2);
        OK(gaspix_segment_sync(FILED, 0, BLOCK)); /* so rank 1's has ended too */
    }
    SYNC();
    if (me == 1) {
        OK(gaspi_proc_ping(0, BLOCK)); /* its reply follows that of the sync */
        fill(base_of(0), SIZE, 9);
        OK(gaspi_write(0, 0, 0, FILED, 0, SIZE, 0, BLOCK));
        OK(gaspi_wait(0, BLOCK));
        OK(gaspix_segment_sync(FILED, 0, timeout));
    }
    SYNC();
    if (me == 0)
        VERIFY_FILE(SIZE, 9);
    OK(gaspi_segment_delete(FILED));
    remove_directory();
}

static void slow_storage_holds_up_only_syncs(void)
{
    sync_on_slow_storage(BLOCK);
}

static void abandoned_sync_covers_no_later_one(void)
{
    sync_on_slow_storage(100000);
}

static void sync_refuses_other_segments(void)
{
    new_segments(64);
    for (gaspi_segment_id_t segment = 0; segment != MEMORY_KINDS; segment++) {
        RETURNS(GASPI_ERR_INV_SEG, gaspix_segment_sync(segment, me, BLOCK));
        RETURNS(GASPI_ERR_INV_SEG, gaspix_segment_sync(segment, next, BLOCK));
    }
    RETURNS(GASPI_ERR_INV_SEG, gaspix_segment_sync(NEVER_REGISTERED, next, BLOCK));
    SYNC();
    OK(gaspi_segment_delete(FILED));
    make_directory(MAPPED);
    open_for_all(64);
    OK(gaspi_segment_delete(FILED));
    OK(gaspix_segment_open(FILED, path, 0)); /* not the segment that the others know */
    SYNC();
    RETURNS(GASPI_ERR_INV_SEG, gaspix_segment_sync(FILED, next, BLOCK));
    remove_directory();
}

/* Gives each rank the name of rank 0's file. False on a host that does not see it. */
static bool share_path(void)
{
    OK(gaspix_broadcast(directory, sizeof directory, 0, ALL, BLOCK));
    snprintf(path, sizeof path, "%s/data", directory);
    return access(path, F_OK) == 0;
}

static void file_has_one_segment_at_a_time(void)
{
    if (me == 0) {
        make_directory(IN_TMPDIR);
        OK(gaspix_segment_open(FILED, path, SIZE));
        fill(base_of(FILED), SIZE, 1);
        read_file(&(uint8_t){0}, 1); /* closing the file elsewhere in the process keeps the lock */
    }
    bool sees_file = share_path();
    if (sees_file)
        FAILS(GASPI_ERROR, "has it open", gaspix_segment_open(OTHER, path, SIZE + MORE));
    SYNC();
    if (me == 0)
        OK(gaspi_segment_delete(FILED));
    SYNC();
    if (me == 1 && sees_file) {
        OK(gaspix_segment_open(OTHER, path, 0));
        VERIFY(base_of(OTHER), SIZE, 1);
        OK(gaspi_segment_delete(OTHER));
    }
    SYNC();
    if (me == 0) {
        EQUAL(size_of_file(), SIZE);
        remove_directory();
    }
}

static rlim_t limit_file_size(rlim_t size)
{
    struct rlimit limit;
    EXPECT(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, limit.rlim_max}) == 0);
    return limit.rlim_cur;
}

static void fail_each_way_to_open(void)
{
    RETURNS(GASPI_ERR_INV_SEG, gaspix_segment_open(0, path, SIZE + MORE));
    FAILS(GASPI_ERR_MEMALLOC, "cannot open", gaspix_segment_open(FILED, path, 1UL << 62));
    FAILS(GASPI_ERR_MEMALLOC, "too large", gaspix_segment_open(FILED, path, SIZE_MAX));
    allocation_fault = ENOSPC;
    FAILS(GASPI_ERR_MEMALLOC, "No space", gaspix_segment_open(FILED, path, SIZE + MORE));
    allocation_fault = EIO;
    FAILS(GASPI_ERROR, "Input/output", gaspix_segment_open(FILED, path, SIZE + MORE));
    allocation_fault = 0;
    rlim_t usual = limit_file_size(SIZE);
    FAILS(GASPI_ERR_MEMALLOC, "ulimit -f", gaspix_segment_open(FILED, path, SIZE + MORE));
    limit_file_size(usual);
}

static void failed_open_leaves_nothing(void)
{
    new_segment(0, 8);
    make_directory(IN_TMPDIR);
    char other[sizeof path + 16];
    snprintf(other, sizeof other, "%s/data", path);
    FAILS(GASPI_ERROR, "No such file", gaspix_segment_open(FILED, other, SIZE));
    FAILS(GASPI_ERROR, "directory", gaspix_segment_open(FILED, directory, SIZE));
    EXPECT(mkfifo(path, S_IRWXU) == 0);
    FAILS(GASPI_ERROR, "no regular file", gaspix_segment_open(FILED, path, SIZE));
    EXPECT(unlink(path) == 0);

    fail_each_way_to_open();
    EXPECT(access(path, F_OK) != 0);
    OK(gaspix_segment_open(FILED, path, SIZE));
    fill(base_of(FILED), SIZE, me);
    OK(gaspi_segment_delete(FILED));
    fail_each_way_to_open();
    EQUAL(size_of_file(), SIZE);
    VERIFY_FILE(SIZE, me);
    remove_directory();
}

/* As the kernel does, the storage reports each failure only once. */
static void fail_to_sync(enum way way)
{
    (void)way;
    fill(open_for_all(SIZE), SIZE, me);
    bool is_for_good = is_mapped();
    sync_fault = ENOSPC;
    capture_stderr();
    SYNC();
    RETURNS(GASPI_ERROR, gaspix_segment_sync(FILED, next, BLOCK));
    SYNC();
    expect_line(HERE, "No space");
    if (is_for_good) {
        FAILS(GASPI_ERROR, "No space", gaspix_segment_sync(FILED, me, BLOCK));
        FAILS(GASPI_ERROR, "No space", gaspi_segment_delete(FILED));
    } else {
        rlim_t usual = limit_file_size(SIZE / 2);
        FAILS(GASPI_ERROR, "too large", gaspix_segment_sync(FILED, me, BLOCK));
        limit_file_size(usual);
        EXPECT(truncate(path, 0) == 0);
        OK(gaspix_segment_sync(FILED, me, BLOCK));
        VERIFY_FILE(SIZE, me);
        sync_fault = EIO;
        FAILS(GASPI_ERROR, "Input/output", gaspi_segment_delete(FILED));
    }
    OK(gaspix_segment_open(FILED, path, 0));
    OK(gaspix_segment_sync(FILED, me, BLOCK));
    if (is_mapped()) {
        EXPECT(truncate(path, 0) == 0);
        FAILS(GASPI_ERROR, "shortened", gaspi_segment_delete(FILED));
    } else {
        OK(gaspi_segment_delete(FILED));
    }
}

static void failed_sync_is_never_passed_over(void)
{
    in_each_way(fail_to_sync);
}

/* The library writes 16 MiB at a time. */
static void large_copy_is_written_whole(void)
{
    const size_t size = 32 * MIB + 5;
    if (me != 0)
        return;
    make_directory(IN_TMPDIR);
    allocation_fault = EOPNOTSUPP;
    OK(gaspix_segment_open(FILED, path, size));
    fill(base_of(FILED), size, 3);
    OK(gaspix_segment_sync(FILED, me, BLOCK));
    VERIFY_FILE(size, 3);
    OK(gaspi_segment_delete(FILED));
    remove_directory();
}

static void term_and_exit_write_the_file(void)
{
    start(NULL);
    make_directory(COPIED);
    OK(gaspix_segment_open(FILED, path, SIZE));
    fill(base_of(FILED), SIZE, me);
    SYNC();
    if (me == 0) {
        stop();
    } else {
        sync_fault = EIO;
        FAILS(GASPI_ERROR, "Input/output", gaspi_proc_term(BLOCK));
    }
    VERIFY_FILE(SIZE, me);

    start(NULL);
    OK(gaspix_segment_open(FILED, path, 0));
    fill(base_of(FILED), SIZE, 5);
    if (me != 0) {
        OK(gaspi_segment_delete(FILED));
        remove_directory();
    }
    int is_seen = share_path();
    OK(gaspi_allreduce(&is_seen, &is_seen, 1, GASPI_OP_MIN, GASPI_TYPE_INT, ALL, BLOCK));
    if (me == 0 && !is_seen)
        remove_directory();
    if (me == 0 || !is_seen)
        return;
    /* The lock is free once rank 0 has exited. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    EXPECT(fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_RDLCK}) == 0);
    close(fd);
    VERIFY_FILE(SIZE, 5);
    remove_directory();
}

const struct test file_segments_tests[] = {
    {TEST(file_is_extended_and_never_shortened, 4)},
    {TEST(sync_stores_what_was_written, 4)},
    {TEST(atomics_accumulates_and_locks_reach_the_file, 4)},
    {TEST(slow_storage_holds_up_only_syncs, 4)},
    {TEST(abandoned_sync_covers_no_later_one, 4)},
    {TEST(sync_refuses_other_segments, 4)},
    {TEST(file_has_one_segment_at_a_time, 4)},
    {TEST(failed_open_leaves_nothing, 4)},
    {TEST(failed_sync_is_never_passed_over, 4)},
    {TEST(large_copy_is_written_whole, 4), .full_scale_only = true},
    {TEST(term_and_exit_write_the_file, 2), .owns_job = true},
    {0},
};
