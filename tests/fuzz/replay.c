/* Usage: fuzz_NAME FOLDER. Gives each file in the folder to a target, without libFuzzer. */
#include <stdio.h>

#include "harness.h"

int main(int argc, char **argv)
{
    LLVMFuzzerInitialize(&argc, &argv);
    g_autoptr(GDir) folder = argc == 2 ? g_dir_open(argv[1], 0, NULL) : NULL;
    unsigned count = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
        g_autofree char *path = g_build_filename(argv[1], name, NULL);
        g_autofree char *text = NULL;
        gsize size;
        fprintf(stderr, "%s\n", path);
        g_assert_true(g_file_get_contents(path, &text, &size, NULL));
        /* Without GLib's terminator, which would hide a read of one byte too many. */
        g_autofree uint8_t *bytes = g_memdup2(text, size);
        LLVMFuzzerTestOneInput(bytes, size);
    }
    g_assert_cmpuint(count, >, 0);
    return 0;
}
