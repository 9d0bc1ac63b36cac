#include "launcher/util/variables.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "launcher/util/fatal.h"

/* The slot that has the name, or else the free one where it belongs. The hash is FNV-1a. */
static size_t *slot_of(const struct variables *variables, const char *name)
{
    size_t length = strcspn(name, "=");
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)name[i]) * 16777619U;
    for (size_t i = hash;; i++) {
        size_t *slot = &variables->slots[i % variables->slot_count];
        if (*slot == 0)
            return slot;
        const char *other = variables->list[*slot - 1];
        if (strncmp(other, name, length) == 0 && (other[length] == '=' || !other[length]))
            return slot;
    }
}

static void grow(struct variables *variables)
{
    size_t room = larger(2 * variables->count, 64);
    variables->list = must_have(reallocarray(variables->list, room + 1, sizeof *variables->list));
    free(variables->slots);
    variables->slot_count = 2 * room;
    variables->slots = must_have(calloc(variables->slot_count, sizeof *variables->slots));
    for (size_t i = 0; i < variables->count; i++)
        *slot_of(variables, variables->list[i]) = i + 1;
}

char *variables_find(const struct variables *variables, const char *name)
{
    size_t place = variables->count > 0 ? *slot_of(variables, name) : 0;
    return place > 0 ? variables->list[place - 1] : NULL;
}

char *variables_set(struct variables *variables, char *assignment)
{
    if (2 * variables->count >= variables->slot_count)
        grow(variables);
    size_t *slot = slot_of(variables, assignment);
    char *replaced = *slot > 0 ? variables->list[*slot - 1] : NULL;
    if (!replaced)
        *slot = ++variables->count;
    variables->list[*slot - 1] = assignment;
    variables->list[variables->count] = NULL;
    return replaced;
}

void variables_free(struct variables *variables)
{
    free(variables->list);
    free(variables->slots);
    *variables = (struct variables){0};
}
