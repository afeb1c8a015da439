/* Answers the agents' requests, on a thread that has the inventory to itself until it is stopped.
 */
#pragma once

#include "agent/shared.h"
#include "funcs/inventory.h"

struct server;

struct server *server_start(struct inventory *inventory, struct agent_shared *shared,
                            GError **error);
void server_stop(struct server *server);
