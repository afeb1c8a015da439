#include "base/error.h"

#include <errno.h>
#include <stdio.h>

#include "base/text.h"

static GQuark error_domain(void)
{
    return g_quark_from_static_string("cpctrace");
}

bool fail(GError **error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(error_domain(), 0, format, args));
    va_end(args);
    return false;
}

bool fail_errno(GError **error, int cause, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *what = g_strdup_vprintf(format, args);
    va_end(args);
    const char *remedy = cause == EMFILE ? "; raise the limit with `ulimit -n`" : "";
    g_set_error(error, error_domain(), cause, "%s: %s%s", what, g_strerror(cause), remedy);
    return false;
}

void diagnose(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GString) line = g_string_new("cpctrace: ");
    text_append_inert(line, message, strlen(message), "\n\t");
    fprintf(stderr, "%s\n", line->str);
}

void diagnose_once(const char *format, ...)
{
    static GMutex lock;
    static GHashTable *told;
    va_list args;
    va_start(args, format);
    char *message = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (!told)
        told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_add(told, message))
        diagnose("%s", message);
}
