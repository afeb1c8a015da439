#include "lang/preprocess.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

/* `linux` and `unix` stay usable as names, and system headers lose their GNU C. */
static const char *const fixed_arguments[] = {
    "cpp",
    "-Ulinux",
    "-Uunix",
    "-w",
    "-D__SUNW_D=1",
    "-D__SUNW_D_64=1",
    "-D__cpctrace=1",
    "-D__restrict=",
    "-D__extension__=",
    "-D__attribute__(x)=",
    "-D__asm__(x)=",
    "-D__inline=",
    "-D__inline__=",
    "-D_Float128=long double",
    "-D__signed__=signed",
};

static void become_input(gpointer fd)
{
    dup2(GPOINTER_TO_INT(fd), STDIN_FILENO);
}

static int file_holding(const struct source *source, GError **error)
{
    int fd = memfd_create("script", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, source->text, source->length, 0) == source->length)
        return fd;
    fail_errno(error, errno, "cannot pass %s to the preprocessor", source->name);
    if (fd >= 0)
        close(fd);
    return -1;
}

struct source *preprocess(struct arena *arena, const struct source *source, GPtrArray *flags,
                          GError **error)
{
    g_autofree char *folder = g_path_get_dirname(source->name);
    g_autoptr(GPtrArray) argv = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(fixed_arguments); i++)
        g_ptr_array_add(argv, (char *)fixed_arguments[i]);
    g_ptr_array_add(argv, "-iquote");
    g_ptr_array_add(argv, folder);
    g_ptr_array_extend(argv, flags, NULL, NULL);
    g_ptr_array_add(argv, NULL);

    int input = file_holding(source, error);
    if (input < 0)
        return NULL;
    g_autofree char *output = NULL;
    g_autofree char *complaints = NULL;
    int status;
    bool ran = g_spawn_sync(NULL, (char **)argv->pdata, NULL, G_SPAWN_SEARCH_PATH, become_input,
                            GINT_TO_POINTER(input), &output, &complaints, &status, error);
    close(input);
    if (!ran) {
        g_prefix_error(error, "-C needs the C preprocessor, from the package cpp: ");
        return NULL;
    }
    if (status != 0) {
        g_autoptr(GString) message = g_string_new(g_strchomp(complaints));
        g_string_replace(message, "<stdin>", source->name, 0);
        fail(error, "the preprocessor refused %s:\n%s", source->name, message->str);
        return NULL;
    }
    return source_new(arena, source->name, output, strlen(output), error);
}
