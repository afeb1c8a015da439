#include "numa/terminal.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum { ESCAPE = 27, ESCAPE_DELAY_MS = 50 };

struct terminal {
    SCREEN *screen;
    int epoll_fd, resize_fd;
};

/* For a signal handler, which cannot call the library. */
static struct {
    struct termios modes;
    char text[256];
} undoing;

static void undo_and_die(int number)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &undoing.modes);
    (void)!write(STDOUT_FILENO, undoing.text, strlen(undoing.text));
    raise(number);
}

/* For each signal that would end the program and has no handler; or the other way round. */
static void swap_handlers(void (*from)(int), void (*to)(int))
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        bool is_harmless = false;
        for (size_t i = 0; i < G_N_ELEMENTS(harmless); i++)
            is_harmless |= number == harmless[i];
        if (!is_harmless && sigaction(number, NULL, &action) == 0 && action.sa_handler == from)
            sigaction(number, &(struct sigaction){.sa_handler = to, .sa_flags = SA_RESETHAND},
                      NULL);
    }
}

static void prepare_undoing(void)
{
    static const char *const capabilities[] = {"sgr0", "rmkx", "cnorm", "rmcup"};
    *undoing.text = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(capabilities); i++) {
        const char *text = tigetstr(capabilities[i]);
        g_strlcat(undoing.text, text ? text : "", sizeof undoing.text);
    }
    swap_handlers(SIG_DFL, undo_and_die);
}

static void set_modes(void)
{
    static const short colours[] = {
        [STYLE_ALERT] = COLOR_RED, [STYLE_ASIDE] = COLOR_CYAN, [STYLE_COMMAND] = COLOR_GREEN};
    cbreak();
    noecho();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && *refusal) || !has_colors() || start_color() != OK)
        return;
    short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
    for (int style = STYLE_ALERT; style <= STYLE_COMMAND; style++)
        init_pair(style, colours[style], background);
}

static bool watch(struct terminal *terminal, GError **error)
{
    sigset_t resize;
    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    struct epoll_event readable = {.events = EPOLLIN};
    return ((terminal->resize_fd = signalfd(-1, &resize, SFD_CLOEXEC | SFD_NONBLOCK)) >= 0 &&
            (terminal->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
            epoll_ctl(terminal->epoll_fd, EPOLL_CTL_ADD, terminal->resize_fd, &readable) == 0 &&
            epoll_ctl(terminal->epoll_fd, EPOLL_CTL_ADD, STDIN_FILENO, &readable) == 0 &&
            tcgetattr(STDIN_FILENO, &undoing.modes) == 0) ||
           fail_errno(error, errno, "cannot watch the terminal");
}

static bool take_over(struct terminal *terminal, GError **error)
{
    const char *name = getenv("TERM");
    setlocale(LC_CTYPE, "");
    terminal->screen = newterm(NULL, stdout, stdin);
    if (!terminal->screen || !tigetstr("cup"))
        return fail(error,
                    "the terminal type '%s' is unknown, or cannot show a full screen; set "
                    "TERM, or use --batch",
                    name ? name : "");
    prepare_undoing();
    set_modes();
    return true;
}

struct terminal *terminal_open(GError **error)
{
    struct terminal *terminal = g_new(struct terminal, 1);
    *terminal = (struct terminal){.epoll_fd = -1, .resize_fd = -1};
    if (!watch(terminal, error) || !take_over(terminal, error))
        g_clear_pointer(&terminal, terminal_close);
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->screen) {
        endwin();
        delscreen(terminal->screen);
        swap_handlers(undo_and_die, SIG_DFL);
        signal(SIGTSTP, SIG_DFL);
    }
    if (terminal->epoll_fd >= 0)
        close(terminal->epoll_fd);
    if (terminal->resize_fd >= 0)
        close(terminal->resize_fd);
    g_free(terminal);
}

int terminal_fd(const struct terminal *terminal)
{
    return terminal->epoll_fd;
}

static bool take_resize(const struct terminal *terminal)
{
    struct signalfd_siginfo signal;
    struct winsize size;
    return read(terminal->resize_fd, &signal, sizeof signal) > 0 &&
           ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
           resizeterm(size.ws_row, size.ws_col) == OK;
}

int terminal_key(struct terminal *terminal)
{
    static const int names[][2] = {{'\n', KEY_IS_ENTER},
                                   {'\r', KEY_IS_ENTER},
                                   {KEY_ENTER, KEY_IS_ENTER},
                                   {ESCAPE, KEY_IS_BACK},
                                   {KEY_BACKSPACE, KEY_IS_BACK},
                                   {KEY_F(1), KEY_IS_HELP},
                                   {'?', KEY_IS_HELP},
                                   {KEY_UP, KEY_IS_UP},
                                   {KEY_DOWN, KEY_IS_DOWN},
                                   {KEY_LEFT, KEY_IS_LEFT},
                                   {KEY_RIGHT, KEY_IS_RIGHT},
                                   {KEY_PPAGE, KEY_IS_PAGE_UP},
                                   {KEY_NPAGE, KEY_IS_PAGE_DOWN},
                                   {KEY_HOME, KEY_IS_FIRST},
                                   {KEY_END, KEY_IS_LAST},
                                   {KEY_RESIZE, KEY_IS_RESIZE}};
    struct pollfd input = {.fd = STDIN_FILENO};
    if (poll(&input, 1, 0) > 0)
        return KEY_IS_HANGUP;
    if (take_resize(terminal)) {
        clearok(curscr, true);
        return KEY_IS_RESIZE;
    }
    int key = getch();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (key == names[i][0])
            return names[i][1];
    return key == ERR ? KEY_IS_NONE : key < 0x80 ? g_ascii_tolower((char)key) : 0;
}

void terminal_size(int *width, int *height)
{
    getmaxyx(stdscr, *height, *width);
}

void terminal_put(int y, const char *text, int left, enum style style, bool is_reversed)
{
    bool is_coloured =
        style >= STYLE_ALERT && style <= STYLE_COMMAND && style < (unsigned)COLOR_PAIRS;
    attr_t attributes = (style == STYLE_HEADING || style == STYLE_ALERT ? A_BOLD : 0) |
                        (is_reversed ? A_REVERSE : 0);
    attr_set(attributes, is_coloured ? (short)style : 0, NULL);
    mvhline(y, 0, ' ', COLS);
    for (int x = -left; *text; text = g_utf8_next_char(text)) {
        wchar_t character = (wchar_t)g_utf8_get_char(text);
        character = wcwidth(character) < 0 ? '?' : character;
        int width = wcwidth(character);
        if (x + width > COLS) {
            mvaddch(y, COLS - 1, '>');
            break;
        }
        if (x >= 0)
            mvaddnwstr(y, x, &character, 1);
        x += width;
    }
}

void terminal_erase(void)
{
    erase();
}

void terminal_show(void)
{
    refresh();
}
