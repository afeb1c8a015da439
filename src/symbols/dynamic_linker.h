/* What the dynamic linker offers to debuggers. */
#pragma once

/* An empty function that it calls before and after each change to its list of libraries. */
#define DYNAMIC_LINKER_HOOK "_dl_debug_state"

/* A struct r_debug, which says which of the two it is. */
#define DYNAMIC_LINKER_STATE "_r_debug"
