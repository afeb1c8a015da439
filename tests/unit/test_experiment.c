/* Damaged experiments, under the sanitizers: they may be refused, but never read out of bounds. */
#include <unistd.h>

#include "profile/experiment.h"
#include "profile/store.h"
#include "profile/views.h"
#include "unit.h"

#define FIXTURE TESTS_DIR "/fixtures/version-1.er"

static bool gather(struct wire_span records, void *all)
{
    return g_string_append_len(all, (const char *)records.at, (gssize)records.size);
}

static void show_in_every_way(const struct profile *profile)
{
    const struct view_options options = {.limit = UINT64_MAX, .is_text = true};
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(Ledger) pcs = ledger_of_stacks(profile, name_by_pc, &(bool){false});
    g_autoptr(Ledger) data = ledger_of_data(profile);
    struct comparand side = {profile, pcs};
    struct sheet *sheets[] = {
        view_list("pcs", profile, pcs, &options),
        view_source(profile, NULL, &options, NULL),
        view_data(profile, data, &options),
        view_callers(profile, &options),
        view_difference(side, side, false, &options, NULL),
    };
    profile_append_page(out, profile, 0, sheets[0], sheets[1]);
    profile_append_pprof(out, profile, 0);
    profile_append_folded(out, profile, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(sheets); i++) {
        assert_int_equal(sheets[i]->cells->len % sheets[i]->columns->len, 0);
        sheet_free(sheets[i]);
    }
}

/* Returns whether it passed for a whole experiment. Removes the file. */
static bool read_and_show(const char *path)
{
    g_autoptr(GError) error = NULL;
    struct profile *profile = experiment_load(path, false, &error);
    assert_true(!profile != !error);
    bool is_whole = profile && profile->is_whole;
    if (profile)
        show_in_every_way(profile);
    experiment_free(profile);
    assert_int_equal(unlink(path), 0);
    return is_whole;
}

static void a_file_that_is_cut_anywhere_is_never_whole(void **path)
{
    g_autofree char *bytes = NULL;
    gsize size;
    assert_true(g_file_get_contents(FIXTURE, &bytes, &size, NULL));
    for (gsize cut = 0; cut < size; cut += cut < 4 ? 1 : size / 40) {
        assert_true(g_file_set_contents_full(*path, bytes, (gssize)(size - cut), 0, 0600, NULL));
        assert_int_equal(read_and_show(*path), cut == 0);
    }
}

static void damaged_records_do_no_harm(void **path)
{
    enum { ROUNDS = 60 };
    g_autoptr(GString) records = g_string_new(NULL);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    assert_true(store_read(FIXTURE, gather, records, NULL));
    unsigned noticed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) damaged = g_string_new_len(records->str, (gssize)records->len);
        for (int i = 0; i < 2; i++)
            damaged->str[g_rand_int_range(random, 0, (int)damaged->len)] = (char)g_rand_int(random);
        struct store *store = store_create(*path, NULL);
        store_add_block(store, damaged);
        assert_true(store_close(store, false, NULL));
        noticed += !read_and_show(*path);
    }
    assert_in_range(noticed, 1, ROUNDS - 1);
}

int main(void)
{
    g_unsetenv("DEBUGINFOD_URLS");
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "damaged.er", NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(a_file_that_is_cut_anywhere_is_never_whole, path),
        cmocka_unit_test_prestate(damaged_records_do_no_harm, path),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}
