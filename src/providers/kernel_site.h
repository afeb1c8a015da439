/* Hooks that sites in the kernel's own code share. */
#pragma once

#include "providers/provider.h"

/* For a program that is attached in many places, each with its probe's index as the cookie. */
struct operand select_by_cookie(struct site *site, struct ir *ir, unsigned ignore);

/*
 * Whether a tracepoint or function is reached while the record buffer's lock is held. A probe there
 * that interrupted another firing could wait for that lock for ever, so it gets confirm_alone().
 */
bool is_inside_locks(const char *name);
void confirm_alone(struct site *site, struct ir *ir, struct operand index, unsigned ignore);

/* The mend_stack hook for a raw tracepoint, an fentry or fexit program, or a return kprobe. */
void drop_tracing_frames(struct site *site, struct ir *ir, struct operand stack);

/* The one for a kprobe at a function's entry. */
void add_caller_frame(struct site *site, struct ir *ir, struct operand stack);

/* For a hook that cannot write its code: fails the compilation, at the site's first description. */
void site_fail(const struct site *site, const char *message);
