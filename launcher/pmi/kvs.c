#include "launcher/pmi/kvs.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/util/fatal.h"

static void *pairs; /* a tree; each is a key and then its value, both with their NUL */

static int compare_keys(const void *one, const void *other)
{
    return strcmp(one, other);
}

void kvs_put(const char *key, const char *value)
{
    char *pair = must_format("%s%c%s", key, '\0', value);
    char **place = must_have(tsearch(pair, &pairs, compare_keys));
    if (*place != pair)
        free(*place);
    *place = pair;
}

const char *kvs_get(const char *key)
{
    char **place = tfind(key, &pairs, compare_keys);
    return place ? *place + strlen(key) + 1 : NULL;
}
