/* What each socket's memory controllers and links carry, where uncore events tell. */
#pragma once

#include "numa/topology.h"

enum traffic { TRAFFIC_READ, TRAFFIC_WRITTEN, TRAFFIC_LINK, TRAFFICS };

struct bandwidth;

/* NULL if there are no such events, and the error says why. */
struct bandwidth *bandwidth_open(GError **error);
void bandwidth_free(struct bandwidth *bandwidth);

bool bandwidth_close_interval(struct bandwidth *bandwidth, GError **error);
bool bandwidth_has(const struct bandwidth *bandwidth, enum traffic traffic);

/* -1 for a node without CPUs. */
int bandwidth_socket_of(const struct numa_node *node);

/* In the last interval, on that socket; or NaN. */
double bandwidth_bytes(const struct bandwidth *bandwidth, int socket, enum traffic traffic);
