#include "launcher/plan/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"

enum { PLAN_NUMBERS_SIZE = offsetof(struct plan, host_of) };

const struct plan *job_plan;

const char *plan_variable(const struct plan *plan, const char *name)
{
    const char *value = NULL;
    size_t length = strlen(name);
    for (char **variable = plan->variables; *variable; variable++)
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            value = *variable + length + 1;
    return value;
}

unsigned plan_app_of(const struct plan *plan, unsigned rank)
{
    unsigned app = 0;
    for (unsigned end = plan->app_count; end - app > 1;) {
        unsigned middle = app + (end - app) / 2;
        if (plan->apps[middle].first_rank <= rank)
            app = middle;
        else
            end = middle;
    }
    return app;
}

uint16_t *plan_number_hosts(const struct plan *plan)
{
    uint16_t *host_of = must_have(calloc(plan->rank_count, sizeof *host_of));
    unsigned *numbers = must_have(calloc(plan->host_count, sizeof *numbers)); /* 1 + the number */
    for (unsigned rank = 0, count = 0; rank < plan->rank_count; rank++) {
        unsigned *number = &numbers[plan->host_of[rank]];
        if (!*number)
            *number = ++count;
        host_of[rank] = (uint16_t)(*number - 1);
    }
    free(numbers);
    return host_of;
}

static void pack_text(struct buffer *buffer, const char *text)
{
    must_add(buffer, text, strlen(text) + 1);
}

static void pack_words(struct buffer *buffer, char **words)
{
    unsigned count = (unsigned)argv_count(words);
    must_add(buffer, &count, sizeof count);
    for (; *words; words++)
        pack_text(buffer, *words);
}

void plan_pack(const struct plan *plan, struct buffer *buffer)
{
    must_add(buffer, plan, PLAN_NUMBERS_SIZE);
    must_add(buffer, plan->host_of, plan->rank_count * sizeof *plan->host_of);
    must_add(buffer, plan->gpu_counts, plan->host_count * sizeof *plan->gpu_counts);
    pack_words(buffer, plan->hosts);
    for (const struct app *app = plan->apps; app < plan->apps + plan->app_count; app++) {
        must_add(buffer, &app->first_rank, sizeof app->first_rank);
        pack_words(buffer, app->command);
    }
    pack_words(buffer, plan->variables);
    pack_words(buffer, plan->remote_shell);
    pack_text(buffer, plan->working_directory);
    pack_text(buffer, plan->job_name);
    pack_text(buffer, plan->launcher);
}

struct reader {
    const char *at;
    size_t left;
};

static void require(bool condition)
{
    if (!condition)
        fatal(STATUS_FAILURE, "the job's plan arrived garbled");
}

static const char *take(struct reader *reader, size_t size)
{
    require(size <= reader->left);
    reader->left -= size;
    reader->at += size;
    return reader->at - size;
}

static unsigned *take_numbers(struct reader *reader, size_t count)
{
    const char *numbers = take(reader, count * sizeof(unsigned));
    return memcpy(must_have(calloc(count, sizeof(unsigned))), numbers, count * sizeof(unsigned));
}

static char *take_text(struct reader *reader)
{
    const char *text = take(reader, strnlen(reader->at, reader->left) + 1);
    return must_have(strdup(text));
}

static char **take_words(struct reader *reader)
{
    unsigned count;
    memcpy(&count, take(reader, sizeof count), sizeof count);
    require(count <= reader->left);
    char **words = must_have(calloc((size_t)count + 1, sizeof *words));
    for (unsigned i = 0; i < count; i++)
        words[i] = take_text(reader);
    return words;
}

static struct app *take_apps(struct reader *reader, unsigned count)
{
    require(count > 0 && count <= reader->left);
    struct app *apps = must_have(calloc(count, sizeof *apps));
    for (struct app *app = apps; app < apps + count; app++) {
        memcpy(&app->first_rank, take(reader, sizeof app->first_rank), sizeof app->first_rank);
        app->command = take_words(reader);
        require(*app->command);
    }
    return apps;
}

void plan_unpack(const void *bytes, size_t size, unsigned self, struct plan *plan)
{
    struct reader reader = {bytes, size};
    *plan = (struct plan){.self = self};
    memcpy(plan, take(&reader, PLAN_NUMBERS_SIZE), PLAN_NUMBERS_SIZE);
    require(plan->rank_count > 0 && plan->fan_out > 0 && self > 0 && self < plan->host_count);
    require(plan->fan_out < UINT_MAX / self); /* or its children's numbers would wrap */
    plan->host_of = take_numbers(&reader, plan->rank_count);
    plan->gpu_counts = take_numbers(&reader, plan->host_count);
    for (unsigned rank = 0; rank < plan->rank_count; rank++) {
        require(plan->host_of[rank] < plan->host_count);
        if (plan->host_of[rank] == self)
            plan->local_count++;
    }
    plan->hosts = take_words(&reader);
    plan->apps = take_apps(&reader, plan->app_count);
    plan->variables = take_words(&reader);
    plan->remote_shell = take_words(&reader);
    plan->working_directory = take_text(&reader);
    plan->job_name = take_text(&reader);
    plan->launcher = take_text(&reader);
    require(argv_count(plan->hosts) == plan->host_count && plan->input_rank < plan->rank_count);
}
