/*
 * The programs that the command's processes become by exec. With -m they get the agent too, since
 * a module may be theirs; but only those that are sure to load it, as nothing else would remove its
 * variables and descriptors.
 */
#pragma once

#include "funcs/inventory.h"

/*
 * Whether the agent is to go into the program that process `pid` holds open as `fd`. If not, that
 * is noted. `can_follow` is the agent's own word on it.
 */
bool successor_is_followed(struct inventory *inventory, pid_t pid, int fd, bool can_follow);

/* Adds a notice for each reason why programs went unmeasured. */
void successors_tell(struct inventory *inventory);
