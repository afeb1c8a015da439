#pragma once

#include "base/error.h"

/* What `cpctrace events` prints without arguments. */
bool events_print_all(GError **error);
