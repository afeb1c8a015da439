#include "output/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum { LONG_BATCH = 64 * 1024 };

static int open_for_appending(const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        fail_errno(error, errno, "cannot write to %s", path);
    return fd;
}

struct output *output_open(const char *path, GError **error)
{
    int fd = path ? open_for_appending(path, error) : STDOUT_FILENO;
    if (fd < 0)
        return NULL;
    struct output *output = g_new(struct output, 1);
    *output = (struct output){.text = g_string_new(NULL), .fd = fd, .first_fd = fd};
    return output;
}

static void switch_to(struct output *output, int fd)
{
    if (output->fd != output->first_fd)
        close(output->fd);
    output->fd = fd;
}

void output_free(struct output *output)
{
    switch_to(output, output->first_fd);
    if (output->fd != STDOUT_FILENO)
        close(output->fd);
    g_string_free(output->text, true);
    g_free(output);
}

bool output_flush(struct output *output, GError **error)
{
    GString *text = output->text;
    for (size_t done = 0; done < text->len && !output->failure;) {
        ssize_t length = write(output->fd, text->str + done, text->len - done);
        if (length >= 0)
            done += length;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){output->fd, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    g_string_truncate(text, 0);
    return !output->failure || fail_errno(error, output->failure, "cannot write the output");
}

void output_flush_if_long(struct output *output)
{
    if (output->text->len >= LONG_BATCH)
        output_flush(output, NULL);
}

bool output_redirect(struct output *output, const char *path, GError **error)
{
    output_flush(output, NULL);
    int fd = *path ? open_for_appending(path, error) : output->first_fd;
    if (fd >= 0)
        switch_to(output, fd);
    return fd >= 0;
}

bool output_truncate(struct output *output, GError **error)
{
    g_string_truncate(output->text, 0);
    if (ftruncate(output->fd, 0) != 0)
        return errno == EINVAL || fail_errno(error, errno, "cannot truncate the output");
    lseek(output->fd, 0, SEEK_SET);
    return true;
}
