/* Sun's short names for events, such as dtlbm. */
#pragma once

/* The events that the alias may stand for, the best first, ending with NULL; or NULL if it is none.
 */
const char *const *alias_events(const char *name);
