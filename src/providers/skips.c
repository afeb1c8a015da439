#include "providers/skips.h"

#include "loader/kernel_links.h"

struct kprobe_link {
    const struct site *site;
    int fd;
    bool is_return;
};

void skips_hold_kprobes(struct catalog *catalog, struct site *site, int link_fd, bool is_return)
{
    struct kprobe_link link = {site, link_fd, is_return};
    loader_hold_link(catalog->loader, link_fd);
    g_ptr_array_add(catalog->kprobe_links, arena_copy(catalog->arena, &link, sizeof link));
}

static uint64_t count_skips(const struct catalog *catalog, const struct site *site)
{
    uint64_t total = program_skips(site->program_fd), misses;
    if (site->kind.type == BPF_PROG_TYPE_KPROBE)
        FOR_EACH(const struct kprobe_link, link, catalog->kprobe_links)
            if (link->site == site && link_kprobe_misses(link->fd, &misses))
                total += misses;
    return total;
}

/* Only where skips are likely, so that the warning keeps its weight. */
static void warn_of_uncounted(const struct catalog *catalog)
{
    uint64_t misses;
    bool has_returns = false;
    FOR_EACH(const struct kprobe_link, link, catalog->kprobe_links) {
        if (link_kprobe_misses(link->fd, &misses))
            return;
        has_returns |= link->is_return;
    }
    if (has_returns)
        diagnose("return probes may count low: this kernel skips them, and does not say so, when "
                 "many threads are inside a function at once. Linux 6.7 counts such skips");
    if (catalog->kprobe_links->len > 0 && sampler_probe_count(catalog->sampler) > 0)
        diagnose("kprobes do not fire while a cpc or profile probe's clauses run, and this kernel "
                 "does not count such skips. Linux 6.7 does");
}

void skips_start(struct catalog *catalog)
{
    warn_of_uncounted(catalog);
    FOR_EACH(struct site, site, catalog->sites)
        site->skips_told = count_skips(catalog, site);
}

/* Sites that share a name, such as the programs that serve many tracepoints, share a line. */
void skips_tell(struct catalog *catalog)
{
    uint64_t count = 0;
    FOR_EACH(struct site, site, catalog->sites) {
        uint64_t total = count_skips(catalog, site);
        count += total - site->skips_told;
        site->skips_told = total;
        const struct site *next =
            site_index + 1 < catalog->sites->len ? catalog->sites->pdata[site_index + 1] : NULL;
        if (!count || (next && g_str_equal(next->name, site->name)))
            continue;
        diagnose("the kernel skipped %lu firing%s of %s: %s", count, count == 1 ? "" : "s",
                 site->name,
                 site->kind.type == BPF_PROG_TYPE_KPROBE
                     ? "the CPU was in another probe, or too many calls were waiting to return"
                     : "the CPU was already running that program");
        count = 0;
    }
}
