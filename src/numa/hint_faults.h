/*
 * The faults by which the kernel's automatic balancing learns who uses a page. There is one for
 * each page and scan, however often the page is used.
 */
#pragma once

#include "numa/observation.h"
#include "numa/topology.h"

struct hint_faults;

/* Makes `epoll_fd` readable as its buffer starts to fill. */
struct hint_faults *hint_faults_open(const struct topology *topology, struct observer observer,
                                     int epoll_fd, GError **error);
void hint_faults_free(struct hint_faults *faults);

void hint_faults_read(struct hint_faults *faults);

/* Whether some of the faults come with stacks. */
void hint_faults_take_stacks(struct hint_faults *faults, bool takes_stacks);

/* The pages whose faults found no room since the last call. */
uint64_t hint_faults_take_lost(struct hint_faults *faults);
