#include "checkpoint/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"

#define PART_PREFIX "member-"

static const char *const suffixes[] = {
    [SAVE_COMMITTED] = "", [SAVE_PARTIAL] = ".partial", [SAVE_REMOVED] = ".removed"};

static void save_path(char path[PATH_MAX], const struct save_series *series, uint64_t serial,
                      enum save_state state)
{
    (void)snprintf(path, PATH_MAX, "%s/%s.%" PRIu64 "%.8s", series->directory, series->name, serial,
                   suffixes[state]);
}

void directory_part_path(char path[PATH_MAX], const struct save_series *series, uint64_t serial,
                         enum save_state state, uint64_t member)
{
    save_path(path, series, serial, state);
    size_t length = strlen(path);
    (void)snprintf(path + length, PATH_MAX - length, "/" PART_PREFIX "%" PRIu64, member);
}

/* Whether the text is a number as the paths have it, up to SERIAL_MAX, and then the suffix. */
static bool parse_number(const char *text, const char *suffix, uint64_t *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = strtoull(text, NULL, 10);
    return digits && (text[0] != '0' || digits == 1) && *number <= SERIAL_MAX &&
           strcmp(text + digits, suffix) == 0;
}

static DIR *open_listing(const char *path)
{
    stdio_plug();
    DIR *listing = opendir(path);
    stdio_unplug();
    return listing;
}

/* NULL at the end, with errno 0, and for an error. */
static const char *next_name(DIR *listing)
{
    errno = 0;
    const struct dirent *entry = readdir(listing);
    return entry ? entry->d_name : NULL;
}

/* The highest serial below `limit` of the saves in that state, or 0. False with errno set. */
static bool find_serial(const struct save_series *series, enum save_state state, uint64_t limit,
                        uint64_t *highest)
{
    *highest = 0;
    DIR *listing = open_listing(series->directory);
    if (!listing)
        return errno == ENOENT || complain_of_file("list", series->directory);
    size_t length = strlen(series->name);
    uint64_t serial;
    for (const char *name; (name = next_name(listing));)
        if (strncmp(name, series->name, length) == 0 && name[length] == '.' &&
            parse_number(name + length + 1, suffixes[state], &serial) && serial < limit &&
            serial > *highest)
            *highest = serial;
    int cause = errno;
    closedir(listing);
    errno = cause;
    return !cause || complain_of_file("list", series->directory);
}

static bool sync_directory(const char *path)
{
    int fd = fd_above_stdio(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    /* EINVAL comes from file systems that have no such sync, as they change directories at once. */
    bool is_synced =
        (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || complain_of_file("sync", path);
    fd_close(&fd);
    return is_synced;
}

static bool is_occupied_or_gone(int cause)
{
    return cause == ENOTEMPTY || cause == EEXIST || cause == ENOENT;
}

/* Whatever else is in the save's directory stays, and so does that directory. A partial save keeps
 * its parts too, and true is given if it has any. */
static bool clear_save(const struct save_series *series, uint64_t serial, enum save_state state)
{
    char path[PATH_MAX], part[PATH_MAX];
    save_path(path, series, serial, state);
    struct stat status;
    DIR *listing = lstat(path, &status) == 0 && S_ISDIR(status.st_mode) ? open_listing(path) : NULL;
    if (!listing)
        return false;
    uint64_t member;
    bool has_parts = false;
    for (const char *name; !has_parts && (name = next_name(listing));) {
        if (strncmp(name, PART_PREFIX, strlen(PART_PREFIX)) != 0 ||
            !parse_number(name + strlen(PART_PREFIX), "", &member))
            continue;
        directory_part_path(part, series, serial, state, member);
        if (!part_is_ours(part))
            continue;
        if (state == SAVE_PARTIAL)
            has_parts = true;
        else if (unlink(part) != 0 && errno != ENOENT)
            complain_of_file("remove", part);
    }
    closedir(listing);
    if (!has_parts && rmdir(path) != 0 && !is_occupied_or_gone(errno))
        complain_of_file("remove", path);
    return has_parts;
}

/* Another group may be about to commit a partial save. Only one of the two renames can succeed. */
static void remove_save(const struct save_series *series, uint64_t serial, enum save_state state)
{
    if (!clear_save(series, serial, state))
        return;
    char partial[PATH_MAX], removed[PATH_MAX];
    save_path(partial, series, serial, SAVE_PARTIAL);
    save_path(removed, series, serial, SAVE_REMOVED);
    if (rename(partial, removed) == 0)
        (void)clear_save(series, serial, SAVE_REMOVED);
    else if (!is_occupied_or_gone(errno))
        complain_of_file("remove", partial);
}

static void remove_saves_below(const struct save_series *series, enum save_state state,
                               uint64_t serial)
{
    while (find_serial(series, state, serial, &serial) && serial)
        remove_save(series, serial, state);
}

static bool make_top_directory(const struct save_series *series)
{
    if (mkdir(series->directory, 0700) != 0)
        return errno == EEXIST || complain_of_file("create", series->directory);
    char parent[PATH_MAX];
    (void)snprintf(parent, sizeof parent, "%s/..", series->directory);
    if (sync_directory(parent))
        return true;
    (void)rmdir(series->directory); /* or the next save would take it for synced */
    return false;
}

bool directory_prepare(const struct save_series *series, uint64_t *highest)
{
    uint64_t partial;
    if (!make_top_directory(series) || !find_serial(series, SAVE_COMMITTED, UINT64_MAX, highest) ||
        !find_serial(series, SAVE_PARTIAL, UINT64_MAX, &partial))
        return false;
    remove_saves_below(series, SAVE_REMOVED, UINT64_MAX);
    if (partial)
        remove_saves_below(series, SAVE_PARTIAL, partial + 1);
    if (partial > *highest)
        *highest = partial;
    return true;
}

bool directory_make_partial(const struct save_series *series, uint64_t serial)
{
    char path[PATH_MAX];
    save_path(path, series, serial, SAVE_PARTIAL);
    return mkdir(path, 0700) == 0 || errno == EEXIST || complain_of_file("create", path);
}

/* A host with a directory of its own under that path has written its part where no load looks. */
static bool has_all_parts(const struct save_series *series, const struct save_label *label)
{
    char path[PATH_MAX];
    struct stat status;
    for (uint64_t member = 0; member < label->members; member++) {
        directory_part_path(path, series, label->serial, SAVE_PARTIAL, member);
        if (lstat(path, &status) != 0)
            return complain_of_file("find", path);
    }
    return true;
}

/* Reading the data too would double the cost of a save. */
static bool looks_whole(const struct save_series *series, uint64_t serial)
{
    char path[PATH_MAX];
    directory_part_path(path, series, serial, SAVE_COMMITTED, 0);
    bool is_sound = part_is_ours(path); /* a foreign directory gets no line */
    struct save_label label = {.serial = serial};
    for (uint64_t member = 0; is_sound && member < larger(label.members, 1); member++) {
        struct part_reader reader;
        is_sound = directory_open_part(&reader, path, series, &label, member) == PART_SOUND;
        part_close(&reader);
    }
    return is_sound;
}

/* Only a save that a load could fall back to counts as the previous one. */
static void remove_old_saves(const struct save_series *series, uint64_t serial,
                             struct serial_range rejected)
{
    do {
        if (!find_serial(series, SAVE_COMMITTED, serial, &serial) || !serial)
            return;
    } while ((serial >= rejected.lowest && serial <= rejected.highest) ||
             !looks_whole(series, serial));
    remove_saves_below(series, SAVE_COMMITTED, serial);
}

bool directory_commit(const struct save_series *series, const struct save_label *label,
                      struct serial_range rejected)
{
    char partial[PATH_MAX], committed[PATH_MAX];
    save_path(partial, series, label->serial, SAVE_PARTIAL);
    save_path(committed, series, label->serial, SAVE_COMMITTED);
    if (!has_all_parts(series, label) || !sync_directory(partial))
        return false;
    if (rename(partial, committed) != 0)
        return complain_of_file("rename", partial);
    if (!sync_directory(series->directory)) {
        /* If this fails too, a save that has failed stays visible. It is whole. */
        (void)rename(committed, partial);
        return false;
    }
    remove_old_saves(series, label->serial, rejected);
    return true;
}

void directory_discard(const struct save_series *series, uint64_t serial)
{
    remove_save(series, serial, SAVE_PARTIAL);
}

enum part_verdict directory_open_part(struct part_reader *reader, char path[PATH_MAX],
                                      const struct save_series *series, struct save_label *label,
                                      uint64_t member)
{
    directory_part_path(path, series, label->serial, SAVE_COMMITTED, member);
    enum part_verdict verdict = part_open(reader, path);
    if (verdict != PART_SOUND)
        return verdict;
    const struct part_header *header = &reader->header;
    if (!label->members && header->label.serial == label->serial)
        *label = header->label;
    if (!labels_are_equal(&header->label, label) || strcmp(header->name, series->name) != 0)
        return part_reject(reader, "it belongs to another save");
    return header->member == member ? PART_SOUND
                                    : part_reject(reader, "it belongs to another member");
}

enum search_result directory_find(const struct save_series *series, uint64_t limit,
                                  struct save_label *label)
{
    enum part_verdict verdict = PART_DAMAGED;
    while (verdict == PART_DAMAGED) {
        *label = (struct save_label){0};
        if (!find_serial(series, SAVE_COMMITTED, limit, &limit))
            return is_shortage(errno) ? SEARCH_SHORTAGE : SEARCH_FAILED;
        if (!limit)
            return SEARCH_DONE;
        label->serial = limit;
        char path[PATH_MAX];
        struct part_reader reader;
        verdict = directory_open_part(&reader, path, series, label, 0);
        part_close(&reader);
    }
    return verdict == PART_SOUND ? SEARCH_DONE : SEARCH_SHORTAGE;
}
