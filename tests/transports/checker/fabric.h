/* What lies between the devices: partitions, rails, and what the connection manager finds. */
#ifndef FARSIDE_TESTS_CHECKER_FABRIC_H
#define FARSIDE_TESTS_CHECKER_FABRIC_H

#include "tests/transports/checker/checker.h"

#pragma GCC visibility push(hidden)

void fabric_describe_port(struct ibv_port_attr *attributes);
/* Checks the partition and the route, and passes the change on to the provider. */
int fabric_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *change, int mask);

#pragma GCC visibility pop

#endif
