#include "symbols/kernel_layout.h"

#include <bpf/btf.h>

#define INODE "mm.exe_file.f_inode."
#define AREA "vm_area_struct:"

/*
 * A path starts at a task, or at the struct before its colon. It gives the offset in the last thing
 * that it reaches through a pointer. A field has several paths if kernels differ.
 */
static const struct field {
    const char *name;
    const char *paths[3];
    bool is_optional; /* 0 in a kernel that lacks it */
} fields[] = {
    {"UNWIND_TASK_MM", {"mm"}, false},
    {"UNWIND_TASK_EXECS", {"self_exec_id"}, false},
    {"UNWIND_TASK_LEADER", {"group_leader"}, false},
    {"UNWIND_TASK_STARTED", {"start_time"}, false},
    {"UNWIND_MM_CHANGES", {"mm.mm_lock_seq"}, true},
    {"UNWIND_MM_ROOT", {"mm.mm_mt.ma_root"}, false},
    {"UNWIND_MM_VDSO", {"mm.context.vdso"}, false},
    {"UNWIND_MM_STACK", {"mm.start_stack"}, false},
    {"UNWIND_AREA_START", {AREA "vm_start"}, false},
    {"UNWIND_AREA_END", {AREA "vm_end"}, false},
    {"UNWIND_AREA_MM", {AREA "vm_mm"}, false},
    {"UNWIND_AREA_FLAGS", {AREA "vm_flags", AREA "flags"}, false},
    {"UNWIND_AREA_PAGE", {AREA "vm_pgoff"}, false},
    {"UNWIND_AREA_FILE", {AREA "vm_file"}, false},
    {"UNWIND_FILE_INODE", {"mm.exe_file.f_inode"}, false},
    {"UNWIND_INODE_NUMBER", {INODE "i_ino"}, false},
    {"UNWIND_INODE_SIZE", {INODE "i_size"}, false},
    {"UNWIND_INODE_SECONDS",
     {INODE "i_ctime_sec", INODE "__i_ctime.tv_sec", INODE "i_ctime.tv_sec"},
     false},
    {"UNWIND_INODE_NANOSECONDS",
     {INODE "i_ctime_nsec", INODE "__i_ctime.tv_nsec", INODE "i_ctime.tv_nsec"},
     false},
    {"UNWIND_MM_PROBES", {"mm.uprobes_state.xol_area"}, true},
    {"UNWIND_PROBES_PAGE", {"mm.uprobes_state.xol_area.vaddr"}, true},
    {"UNWIND_TASK_PROBES", {"utask"}, true},
    {"UNWIND_PROBES_SLOT", {"utask.xol_vaddr"}, true},
    {"UNWIND_PROBES_ADDRESS", {"utask.vaddr"}, true},
    {"UNWIND_PROBES_RETURNS", {"utask.return_instances"}, true},
    {"UNWIND_RETURN_NEXT", {"utask.return_instances.next"}, true},
    {"UNWIND_RETURN_STACK", {"utask.return_instances.stack"}, true},
    {"UNWIND_RETURN_ADDRESS", {"utask.return_instances.orig_ret_vaddr"}, true},
};

/* Returns the member's type, or a negative number. Looks inside anonymous members. */
static int find_member(const struct btf *btf, int id, const char *name, uint64_t *offset)
{
    const struct btf_type *type = btf__type_by_id(btf, id);
    for (unsigned i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
        const struct btf_member *member = btf_members(type) + i;
        const char *own_name = btf__name_by_offset(btf, member->name_off);
        if (*own_name && strcmp(own_name, name) != 0)
            continue;
        int found = btf__resolve_type(btf, member->type);
        if (!*own_name)
            found = find_member(btf, found, name, offset);
        if (found >= 0) {
            *offset += btf_member_bit_offset(type, i) / 8;
            return found;
        }
    }
    return -1;
}

static bool follow(const struct btf *btf, int id, const char *path, uint64_t *offset)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 0);
    *offset = 0;
    for (char **name = names; *name && id >= 0; name++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        if (btf_is_ptr(type)) {
            id = btf__resolve_type(btf, type->type);
            *offset = 0;
        }
        id = find_member(btf, id, *name, offset);
    }
    return id >= 0;
}

bool kernel_layout_define(struct linker *linker, const struct btf *kernel, GError **error)
{
    int task = btf__find_by_name_kind(kernel, "task_struct", BTF_KIND_STRUCT);
    int area = btf__find_by_name_kind(kernel, "vm_area_struct", BTF_KIND_STRUCT);
    for (const struct field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        uint64_t offset = 0;
        bool is_found = false;
        for (size_t i = 0; !is_found && i < G_N_ELEMENTS(field->paths) && field->paths[i]; i++) {
            const char *path = field->paths[i];
            is_found = g_str_has_prefix(path, AREA)
                           ? follow(kernel, area, path + strlen(AREA), &offset)
                           : follow(kernel, task, path, &offset);
        }
        if (!is_found && !field->is_optional)
            return fail(error, "cannot unwind user stacks: this kernel's types have no %s",
                        field->paths[0]);
        linker_define_number(linker, field->name, is_found ? offset : 0);
    }
    return true;
}
