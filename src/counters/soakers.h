/* A spinning thread of the lowest priority on each CPU, which keeps the kernel's idle loop off it.
 */
#pragma once

#include "base/error.h"

struct soakers;

struct soakers *soakers_start(GError **error);
void soakers_stop(struct soakers *soakers);
