/* An environment in which setting or finding a variable takes constant time. All zeros is an empty
 * one. */
#ifndef FARSIDE_LAUNCHER_VARIABLES_H
#define FARSIDE_LAUNCHER_VARIABLES_H

#include <stddef.h>

struct variables {
    char **list; /* NAME=VALUE in the order of first mention, and then NULL */
    size_t count;
    size_t *slots; /* a hash table of 1 + the position in `list` */
    size_t slot_count;
};

/* The NAME=VALUE for a NAME, which may have a value of its own; or NULL. */
char *variables_find(const struct variables *variables, const char *name);
/* Keeps the pointer. Returns the one that it replaces, or NULL. */
char *variables_set(struct variables *variables, char *assignment);
/* Leaves the strings alone. */
void variables_free(struct variables *variables);

#endif
