#include <string.h>

#include "common/clock.h"
#include "common/common.h"
#include "launcher/io/lines.h"
#include "tests/launcher/units.h"

static char written[1 << 12];
static size_t written_size;

static void record(int fd, const char *bytes, size_t size)
{
    (void)fd;
    if (written_size + size < sizeof written)
        memcpy(written + written_size, bytes, size);
    written_size += size;
}

struct step {
    unsigned milliseconds, rank;
    const char *text; /* "" for the rank's end, and NULL if only time passes */
    const char *shown;
};

static const struct {
    bool is_prompt;
    struct step steps[5];
} stories[] = {
    {true, {{0, 0, "a", ""}, {40, 0, "b", ""}, {50, 0, NULL, "ab"}, {60, 1, "c\n", "ab\nc\n"}}},
    {true, {{0, 0, "a", ""}, {0, 1, "b", ""}, {50, 0, NULL, "a\nb"}}},
    {false, {{0, 0, "a", ""}, {10, 1, "b\n", "b\n"}, {20, 0, "c\nd", "b\nac\n"}}},
    /* Others wait for a line that is showing, until it ends, its rank ends, or time is up. */
    {false, {{0, 0, "a", ""}, {50, 0, NULL, "a"}, {60, 1, "b\n", "a"}, {70, 0, "\n", "a\nb\n"}}},
    {false, {{0, 0, "a", ""}, {50, 0, NULL, "a"}, {60, 1, "b\n", "a"}, {70, 0, "", "a\nb\n"}}},
    {false,
     {{0, 0, "a", ""},
      {50, 0, NULL, "a"},
      {60, 1, "b\nc", "a"},
      {70, 1, "", "a"},
      {1050, 0, NULL, "a\nb\nc"}}},
    {false, {{0, 0, "a", ""}, {0, 1, "b", ""}, {9000, 0, NULL, "a"}, {9999, 0, "\n", "a\nb"}}},
    {false, {{0, 0, "a", ""}, {0, 0, "", "a"}, {0, 1, "b", "a"}, {50, 0, NULL, "a\nb"}}},
};

START_TEST(shows_text_in_time)
{
    struct line_sink sink = {.write = record, .is_prompt = stories[_i].is_prompt};
    struct line_source sources[2] = {0};
    uint64_t deadline = NEVER;
    for (size_t i = 0; i < COUNT_OF(stories[_i].steps) && stories[_i].steps[i].shown; i++) {
        const struct step *step = &stories[_i].steps[i];
        uint64_t now = step->milliseconds * MILLISECOND;
        if (step->text && *step->text)
            lines_add(&sink, &sources[step->rank], step->text, strlen(step->text), now);
        else if (step->text)
            lines_end(&sink, &sources[step->rank]);
        if (step->text || now >= deadline)
            deadline = lines_work(&sink, now);
        ck_assert_str_eq(written, step->shown);
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        lines_flush(&sink, &sources[i]);
}

START_TEST(waits_for_the_rest_of_a_full_buffer)
{
    struct line_sink sink = {.write = record};
    struct line_source source = {0};
    char block[4096] = {[4000] = '\n'};
    lines_add(&sink, &source, block, sizeof block, 0);
    ck_assert(lines_work(&sink, 100 * SECOND) == NEVER);
    ck_assert_uint_eq(written_size, 4001);
    lines_end(&sink, &source);
    ck_assert_uint_eq(written_size, sizeof block);
}

START_TEST(bounds_what_all_ranks_hold_back)
{
    static const char block[1 << 16];
    struct line_sink sink = {.write = record};
    struct line_source sources[64] = {0};
    struct line_source modest = {0};
    lines_add(&sink, &modest, "a", 1, 0);
    for (size_t added = 0, i = 0; added < 2 * (size_t)SINK_HELD_MAX; i++) {
        lines_add(&sink, &sources[i % COUNT_OF(sources)], block, sizeof block, 0);
        added += sizeof block;
        ck_assert_uint_ge(written_size + SINK_HELD_MAX, added);
    }
    ck_assert_uint_eq(modest.held.size, 1);
    while (sink.first)
        lines_flush(&sink, sink.first);
    ck_assert_uint_gt(written_size, 2 * (size_t)SINK_HELD_MAX);
}

static void forget(void)
{
    memset(written, 0, sizeof written);
    written_size = 0;
}

TCase *lines_tests(void)
{
    TCase *tests = tcase_create("lines");
    tcase_add_checked_fixture(tests, forget, NULL);
    tcase_add_loop_test(tests, shows_text_in_time, 0, COUNT_OF(stories));
    tcase_add_test(tests, waits_for_the_rest_of_a_full_buffer);
    tcase_add_test(tests, bounds_what_all_ranks_hold_back);
    return tests;
}
