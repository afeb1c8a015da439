#include "providers/tracepoints.h"

#include <bpf/btf.h>
#include <string.h>

#define TYPEDEF_PREFIX "btf_trace_"

/* The kernel attaches by name alone, so of two with the same name it can reach only one. */
static void add_tracepoints(struct catalog *catalog, struct kernel_types *owner, GHashTable *seen)
{
    const struct btf *btf = kernel_types_btf(owner, NULL);
    if (!btf)
        return;
    for (uint32_t id = kernel_types_first_id(owner); id < btf__type_cnt(btf); id++) {
        const struct btf_type *type = btf__type_by_id(btf, id);
        const char *name = btf_is_typedef(type) ? btf__name_by_offset(btf, type->name_off) : "";
        if (!g_str_has_prefix(name, TYPEDEF_PREFIX) || !g_hash_table_add(seen, (char *)name))
            continue;
        struct tracepoint tracepoint = {name + strlen(TYPEDEF_PREFIX), owner,
                                        btf__type_by_id(btf, type->type)->type, NULL};
        g_ptr_array_add(catalog->tracepoints,
                        arena_copy(catalog->arena, &tracepoint, sizeof tracepoint));
    }
}

GPtrArray *tracepoints_list(struct catalog *catalog, GError **error)
{
    struct kernel_types *kernel = catalog->program->kernel;
    if (catalog->tracepoints || !kernel_types_btf(kernel, error))
        return catalog->tracepoints;
    catalog->tracepoints = arena_list(catalog->arena);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    add_tracepoints(catalog, kernel, seen);
    FOR_EACH(struct kernel_types, module, kernel_types_modules(kernel))
        add_tracepoints(catalog, module, seen);
    return catalog->tracepoints;
}

const struct signature *tracepoint_signature(struct catalog *catalog, struct tracepoint *tracepoint)
{
    if (!tracepoint->signature) {
        /* The first parameter is the handler's own. */
        struct signature signature = signature_read(tracepoint->owner, tracepoint->prototype, 1);
        tracepoint->signature = arena_copy(catalog->arena, &signature, sizeof signature);
    }
    return tracepoint->signature;
}

/* The first row with the name, or with its leading words, wins. */
static const struct {
    const char *subsystem, *beginnings;
} subsystems[] = {
    {"avc", "selinux_audited"},
    {"bridge", "br_fdb br_mdb fdb_delete"},
    {"compaction", "mm_compaction"},
    {"context_tracking", "user_enter user_exit"},
    {"damon", "damon damos"},
    {"exceptions", "page_fault_user page_fault_kernel"},
    {"filelock", "break_lease fcntl_setlk flock_lock generic_add_lease generic_delete_lease "
                 "leases_conflict locks posix_lock time_out_leases"},
    {"filemap", "filemap file_check mm_filemap"},
    {"fs_dax", "dax"},
    {"huge_memory", "mm_collapse mm_khugepaged"},
    {"iommu", "add_device_to attach_device io_page_fault map unmap remove_device_from"},
    {"irq", "irq_handler softirq tasklet"},
    {"irq_vectors", "call_function error_apic irq_work local_timer reschedule spurious_apic "
                    "thermal_apic vector x86_platform_ipi"},
    {"skb", "skb consume_skb kfree_skb"},
    {"kmem", "kfree kmalloc kmem mm_alloc mm_page rss_stat"},
    {"kvmmmu", "kvm_mmu kvm_tdp_mmu"},
    {"lock", "contention lock"},
    {"maple_tree", "ma"},
    {"thp", "hugepage set_migration_pmd remove_migration_pmd"},
    {"migrate", "mm_migrate set_migration_pte remove_migration_pte"},
    {"mmap", "exit_mmap vm_unmapped_area vma_mas vma_store"},
    {"msr", "rdpmc read_msr write_msr"},
    {"napi", "napi_poll dql_stall"},
    {"net", "net_dev napi_gro netif"},
    {"nmi", "nmi_handler"},
    {"oom", "oom compact_retry finish_task_reaping mark_victim reclaim_retry skip_task_reaping "
            "start_task_reaping wake_reaper"},
    {"pagemap", "mm_lru"},
    {"power", "clock cpu_frequency cpu_idle dev_pm_qos device_pm pm_qos power_domain pstate_sample "
              "suspend_resume wakeup_source"},
    {"printk", "console"},
    {"ras", "aer_event arm_event mc_event non_standard_event"},
    {"raw_syscalls", "sys_enter sys_exit"},
    {"regmap", "regmap regcache"},
    {"sched", "sched pelt"},
    {"sock", "sock inet_sk inet_sock sk_data_ready"},
    {"timer", "timer hrtimer itimer tick_stop"},
    {"timer_migration", "tmigr"},
    {"vmalloc", "alloc_vmap_area free_vmap_area purge_vmap_area"},
    {"vmscan", "mm_shrink mm_vmscan"},
    {"writeback", "writeback balance_dirty_pages bdi_dirty flush_foreign folio_wait_writeback "
                  "global_dirty inode_foreign inode_switch_wbs sb_clear_inode sb_mark_inode "
                  "track_foreign wbc"},
    {"xdp", "xdp bpf_xdp mem_connect mem_disconnect mem_return"},
};

/* Subsystems whose tracepoints' names start with their own. */
static const char self_named[] =
    "9p alarmtimer block btrfs cgroup clk cma cpuhp csd dma_buf dma_fence dma erofs ext4 f2fs fib "
    "fib6 fscache fuse gpio i2c_slave i2c icmp initcall io_uring iocost iomap ipi irq_matrix jbd2 "
    "ksm kvm "
    "kyber mmap_lock mmc module mptcp neigh netfs netlink notifier nvme page_pool percpu qdisc rcu "
    "regulator rpm rseq rtc scsi signal spi swiotlb task tcp tlb udp wbt workqueue x86_fpu xfs";

/* The one of the space-separated `words` that `name` is or starts with, and its length. */
static const char *find_beginning(const char *name, const char *words, size_t *length)
{
    for (; *words; words += *length + (words[*length] == ' ')) {
        *length = strcspn(words, " ");
        if (strncmp(name, words, *length) == 0 && (!name[*length] || name[*length] == '_'))
            return words;
    }
    return NULL;
}

const char *tracepoint_subsystem(struct arena *arena, const char *name)
{
    size_t length;
    for (size_t i = 0; i < G_N_ELEMENTS(subsystems); i++)
        if (find_beginning(name, subsystems[i].beginnings, &length))
            return subsystems[i].subsystem;
    return find_beginning(name, self_named, &length) ? arena_strndup(arena, name, length) : NULL;
}
