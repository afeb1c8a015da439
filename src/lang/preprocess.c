#include "lang/preprocess.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/trust.h"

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

/* The preprocessor marks its entry into a file with the line `# 1 "PATH" 1`. */
static bool check_included(const char *output, GError **error)
{
    for (const char *line = output; (line = strstr(line, "\n# 1 \"")); line++) {
        const char *name = strchr(line, '"') + 1;
        const char *end = memrchr(name, '"', strcspn(name, "\n"));
        if (!end || !g_str_has_prefix(end, "\" 1"))
            continue;
        g_autofree char *escaped = g_strndup(name, end - name);
        g_autofree char *path = g_strcompress(escaped);
        bool is_clangs = g_str_equal(path, "<built-in>") || g_str_equal(path, "<command line>");
        if (!is_clangs && !os_check_input(path, error))
            return false;
    }
    return true;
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
    if (!check_included(output, error))
        return NULL;
    if (status != 0) {
        g_autoptr(GString) message = g_string_new(g_strchomp(complaints));
        g_string_replace(message, "<stdin>", source->name, 0);
        fail(error, "the preprocessor refused %s:\n%s", source->name, message->str);
        return NULL;
    }
    return source_new(arena, source->name, output, strlen(output), error);
}
