#pragma once

#include "loader/linker.h"

/* Tells the linker where this kernel keeps the fields that bpf/unwind.c reads. */
bool kernel_layout_define(struct linker *linker, const struct btf *kernel, GError **error);
