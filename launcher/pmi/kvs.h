/* This process's copy of the job's PMI-1 key-value space. */
#ifndef FARSIDE_LAUNCHER_KVS_H
#define FARSIDE_LAUNCHER_KVS_H

/* Copies both, and replaces an earlier value. */
void kvs_put(const char *key, const char *value);
/* NULL if there is none. Valid until the next put. */
const char *kvs_get(const char *key);

#endif
