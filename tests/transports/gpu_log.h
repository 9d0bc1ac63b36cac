/* The verbs checker and the libfabric shim say here how their card has used a GPU's memory. */
#ifndef FARSIDE_TESTS_GPU_LOG_H
#define FARSIDE_TESTS_GPU_LOG_H

#pragma GCC visibility push(hidden)

/* Appends a line such as "write into dma-buf" to the file GPU_ACCESS_LOG, the first time that the
 * process has it. Both arguments are literals. */
void gpu_log_access(const char *use, const char *way);

#pragma GCC visibility pop

#endif
