#include "launcher/util/argv.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/util/fatal.h"

char **argv_new(void)
{
    return must_have(calloc(1, sizeof(char *)));
}

size_t argv_count(char *const *words)
{
    size_t count = 0;
    while (words[count])
        count++;
    return count;
}

void argv_add(char ***words, const char *word)
{
    size_t count = argv_count(*words);
    *words = must_have(reallocarray(*words, count + 2, sizeof **words));
    (*words)[count] = (char *)word;
    (*words)[count + 1] = NULL;
}

void argv_append(char ***words, size_t *count, const char *word)
{
    if ((*count & (*count - 1)) == 0)
        *words = must_have(reallocarray(*words, 2 * *count + 2, sizeof **words));
    (*words)[(*count)++] = (char *)word;
    (*words)[*count] = NULL;
}

bool argv_has_prefix_of(const char *const *words, const char *text)
{
    for (; *words; words++)
        if (strncmp(text, *words, strlen(*words)) == 0)
            return true;
    return false;
}

char **argv_split(const char *text, const char *separators)
{
    size_t size = strlen(text) + 1;
    size_t room = size / 2 + 1;
    char **words = must_have(malloc(room * sizeof *words + size));
    char *rest = memcpy(words + room, text, size);
    for (char **word = words; (*word = strtok_r(rest, separators, &rest)); word++)
        continue;
    return words;
}
