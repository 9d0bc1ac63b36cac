#include "launcher/job/status_fold.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/util/fatal.h"

#define DIGITS "0123456789"

/* Fewer lines are easier to read as they are. */
enum { LEAST_FOLDED = 4, NUMBERS_MAX = 16 };

struct fold_item {
    const struct status_entry *entry;
    char key[ACTIVITY_TEXT]; /* the text without its numbers, and later with relative ones */
    long long numbers[NUMBERS_MAX];
};

/* How one number behaves over the texts of one form. */
struct fold_column {
    bool varies, exceeds_ranks;
};

static void parse(struct fold_item *item)
{
    char *key = item->key;
    size_t count = 0;
    for (char *text = item->entry->activity->text; *text;) {
        bool is_number = strchr(DIGITS, *text) && count < NUMBERS_MAX;
        *key++ = (char)(is_number ? '#' : *text++);
        if (is_number)
            item->numbers[count++] = strtoll(text, &text, 10);
    }
    *key = '\0';
}

static void put_relative(FILE *text, long long distance, bool wraps, unsigned rank_count)
{
    if (wraps)
        distance = (distance + rank_count) % rank_count;
    if (wraps && distance > rank_count / 2)
        distance -= rank_count;
    if (distance == 0)
        (void)fputs("r", text);
    else if (wraps)
        (void)fprintf(text, "(r%+lld)%%%u", distance, rank_count);
    else
        (void)fprintf(text, "r%+lld", distance);
}

static void make_relative(struct fold_item *item, const struct fold_column *columns,
                          unsigned rank_count)
{
    char *relative;
    size_t size;
    FILE *text = must_have(open_memstream(&relative, &size));
    size_t index = 0;
    for (const char *key = item->key; *key; key++) {
        if (*key != '#' || index == NUMBERS_MAX) {
            (void)fputc(*key, text);
            continue;
        }
        if (columns[index].varies)
            put_relative(text, item->numbers[index] - item->entry->rank,
                         !columns[index].exceeds_ranks, rank_count);
        else
            (void)fprintf(text, "%lld", item->numbers[index]);
        index++;
    }
    (void)fclose(text);
    (void)snprintf(item->key, sizeof item->key, "%s", (char *)must_have_got(relative));
    free(relative);
}

static int compare_keys(const void *first, const void *second)
{
    const struct fold_item *a = first;
    const struct fold_item *b = second;
    int order = (int)a->entry->activity->state - (int)b->entry->activity->state;
    return order ? order : strcmp(a->key, b->key);
}

/* Of the sorted items, how many at the start have the same key. */
static size_t count_equal(const struct fold_item *items, size_t count)
{
    size_t equal = 1;
    while (equal < count && compare_keys(items, &items[equal]) == 0)
        equal++;
    return equal;
}

static void fold_form(struct fold_item *items, size_t count, unsigned rank_count)
{
    struct fold_column columns[NUMBERS_MAX] = {0};
    for (const struct fold_item *item = items; item < items + count; item++) {
        for (size_t i = 0; i < NUMBERS_MAX; i++) {
            columns[i].varies |= item->numbers[i] != items->numbers[i];
            columns[i].exceeds_ranks |= item->numbers[i] >= rank_count;
        }
    }
    for (size_t i = 0; i < count; i++)
        make_relative(&items[i], columns, rank_count);
    qsort(items, count, sizeof *items, compare_keys);
    for (size_t first = 0, equal; first < count; first += equal) {
        equal = count_equal(&items[first], count - first);
        for (size_t i = first; equal >= LEAST_FOLDED && i < first + equal; i++)
            memcpy(items[i].entry->activity->text, items[i].key, ACTIVITY_TEXT);
    }
}

void status_fold(struct status_entry *entries, size_t count, unsigned rank_count)
{
    struct fold_item *items = must_have(calloc(count + 1, sizeof *items));
    size_t all = 0;
    for (const struct status_entry *entry = entries; entry < entries + count; entry++) {
        if (entry->activity->collective_id)
            continue;
        items[all].entry = entry;
        memcpy(items[all++].key, entry->activity->text, ACTIVITY_TEXT);
    }
    /* Equal texts share a line already. */
    qsort(items, all, sizeof *items, compare_keys);
    size_t single = 0;
    for (size_t first = 0, equal; first < all; first += equal) {
        if ((equal = count_equal(&items[first], all - first)) > 1)
            continue;
        items[single] = items[first];
        parse(&items[single++]);
    }
    qsort(items, single, sizeof *items, compare_keys);
    for (size_t first = 0, equal; first < single; first += equal) {
        equal = count_equal(&items[first], single - first);
        fold_form(&items[first], equal, rank_count);
    }
    free(items);
}
