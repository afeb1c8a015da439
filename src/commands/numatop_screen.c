/* The clock of numatop's full screen. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "commands/numatop.h"
#include "numa/screen.h"
#include "os/os.h"

#define FIRST_INTERVAL_NS (SECOND_NS * 3 / 10)
#define WINDOW_NS (30 * SECOND_NS)
#define PATIENCE_NS (SECOND_NS / 4)

struct session {
    const struct numatop_request *request;
    struct pace pace;
    struct survey *survey;
    struct screen *screen;
    int epoll_fd;
    uint64_t due, end;
};

/* A command must neither take the keys nor write over the screen, so its output waits in a file. */
static bool launch_aside(struct session *session, FILE **held, GError **error)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), saved[3];
    *held = tmpfile();
    if (nothing < 0 || !*held)
        return fail_errno(error, errno, "cannot make a temporary file for the command's output");
    fcntl(fileno(*held), F_SETFD, FD_CLOEXEC);
    for (int fd = 0; fd < 3; fd++) {
        saved[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 3) : -1;
        if (saved[fd] >= 0)
            dup2(fd == STDIN_FILENO ? nothing : fileno(*held), fd);
    }
    bool has_launched = pace_init(&session->pace, session->request->command, 0, error);
    for (int fd = 0; fd < 3; fd++) {
        if (saved[fd] >= 0) {
            dup2(saved[fd], fd);
            close(saved[fd]);
        }
    }
    close(nothing);
    return has_launched;
}

/* The file's own position is the command's. */
static void pass_on(FILE *held, off_t *passed)
{
    char block[BUFSIZ];
    for (ssize_t length; held && (length = pread(fileno(held), block, sizeof block, *passed)) > 0;
         *passed += length)
        fwrite(block, 1, length, stdout);
    fflush(stdout);
}

static bool refresh(struct session *session, GError **error)
{
    bool is_closed = survey_close_interval(session->survey, error);
    session->due = pace_now(&session->pace) + session->request->interval_ns;
    return is_closed && screen_refresh(session->screen, error);
}

/* The last figures stay until the user has seen them. */
static bool linger(struct session *session, GError **error)
{
    screen_freeze(session->screen, "The process has ended. These are its last figures.");
    /* The moment since the last refresh may say less than the interval before it. */
    struct survey *survey = session->survey;
    bool is_brief = os_now() - survey->closed_at < survey->interval_ns / 2;
    if (!(is_brief ? survey_look : survey_close_interval)(survey, error) ||
        !screen_refresh(session->screen, error))
        return false;
    struct pace idle = {.signal_fd = session->pace.signal_fd,
                        .started_at = session->pace.started_at};
    enum screen_wish wish = WISH_NOTHING;
    while (wish != WISH_QUIT && !session->request->duration_ns &&
           pace_wait(&idle, UINT64_MAX, screen_fd(session->screen)) == PACE_READABLE)
        if (!screen_take_keys(session->screen, &wish, error))
            return false;
    return true;
}

/* An interval that is too short would show only the coarseness of the kernel's ticks. */
static void hasten(struct session *session, enum screen_wish wish)
{
    uint64_t opened_at = session->survey->closed_at - session->pace.started_at;
    if (wish == WISH_REFRESH)
        session->due = MIN(session->due, opened_at + FIRST_INTERVAL_NS);
    else if (wish == WISH_SOON)
        session->due = MIN(session->due, pace_now(&session->pace) + SECOND_NS);
}

static bool show(struct session *session, GError **error)
{
    for (bool has_figures = false;;) {
        int fd = has_figures ? session->epoll_fd : session->survey->sources->epoll_fd;
        enum pace_news news = pace_wait(&session->pace, MIN(session->due, session->end), fd);
        if (news == PACE_OVER)
            return session->pace.is_interrupted || linger(session, error);
        if (news == PACE_DUE) {
            bool is_last = pace_now(&session->pace) >= session->end;
            if (!refresh(session, error))
                return false;
            if (is_last)
                return true;
            has_figures = true;
            continue;
        }
        sources_read(session->survey->sources);
        enum screen_wish wish = WISH_NOTHING;
        if (has_figures && !screen_take_keys(session->screen, &wish, error))
            return false;
        if (wish == WISH_QUIT)
            return true;
        hasten(session, wish);
    }
}

static bool start(struct session *session, struct output *dump, GError **error)
{
    const struct numatop_request *request = session->request;
    struct target *target = session->pace.target;
    session->survey =
        survey_start(&(struct survey_request){.root = target ? target_pid(target) : 0,
                                              .precision = request->precision,
                                              .window_ns = MAX(WINDOW_NS, request->interval_ns),
                                              .patience_ns = PATIENCE_NS,
                                              .inspects_suspects = request->command},
                     error);
    session->screen =
        session->survey ? screen_open(session->survey, request->order, dump, error) : NULL;
    if (!session->screen)
        return false;
    struct epoll_event readable = {.events = EPOLLIN};
    session->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, screen_fd(session->screen), &readable) != 0 ||
        epoll_ctl(session->epoll_fd, EPOLL_CTL_ADD, session->survey->sources->epoll_fd,
                  &readable) != 0)
        return fail_errno(error, errno, "cannot wait for keys and samples");
    return pace_start(&session->pace, error);
}

bool numatop_on_screen(const struct numatop_request *request, struct output *dump, GError **error)
{
    struct session session = {.request = request,
                              .pace.signal_fd = -1,
                              .epoll_fd = -1,
                              .due = MIN(FIRST_INTERVAL_NS, request->interval_ns),
                              .end = request->duration_ns ? request->duration_ns : UINT64_MAX};
    FILE *held = NULL;
    bool has_shown = (request->command ? launch_aside(&session, &held, error)
                                       : pace_init(&session.pace, NULL, request->pid, error)) &&
                     start(&session, dump, error) && show(&session, error);
    g_clear_pointer(&session.screen, screen_close);
    g_clear_pointer(&session.survey, survey_free);
    if (session.epoll_fd >= 0)
        close(session.epoll_fd);
    off_t passed = 0;
    pass_on(held, &passed);
    pace_clear(&session.pace);
    pass_on(held, &passed);
    g_clear_pointer(&held, fclose);
    return has_shown;
}
