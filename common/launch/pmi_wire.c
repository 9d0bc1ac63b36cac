#include "common/launch/pmi_wire.h"

#include <string.h>

static const char *find_value(const char *line, const char *name)
{
    size_t length = strlen(name);
    for (; *(line += strspn(line, " ")); line += strcspn(line, " "))
        if (strncmp(line, name, length) == 0 && line[length] == '=')
            return line + length + 1;
    return NULL;
}

bool pmi_field(const char *line, const char *name, char *value, size_t capacity)
{
    const char *found = find_value(line, name);
    size_t length = found ? strcspn(found, " ") : 0;
    if (!found || length >= capacity)
        return false;
    memcpy(value, found, length);
    value[length] = '\0';
    return true;
}

bool pmi_field_is(const char *line, const char *name, const char *expected)
{
    char value[PMI_KEY_MAX];
    return pmi_field(line, name, value, sizeof value) && strcmp(value, expected) == 0;
}
