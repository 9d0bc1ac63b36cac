/* Allocated lists of strings that end with NULL, like argv. A list does not own its strings. */
#ifndef FARSIDE_LAUNCHER_ARGV_H
#define FARSIDE_LAUNCHER_ARGV_H

#include <stdbool.h>
#include <stddef.h>

char **argv_new(void);
size_t argv_count(char *const *words);
void argv_add(char ***words, const char *word);
/* The same in constant time, for long lists. `count` is 0 for a new list, which then grows only
 * through this. */
void argv_append(char ***words, size_t *count, const char *word);
/* Whether the text starts with one of the words. */
bool argv_has_prefix_of(const char *const *words, const char *text);
/* Leaves out empty words. They lie behind the list, in its allocation, so the list must not
 * grow. */
char **argv_split(const char *text, const char *separators);

#endif
