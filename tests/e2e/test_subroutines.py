from scripts import assert_values, begin, run_quietly


def test_strings(machine):
    assert_values(machine, [
        ('strjoin(s, "!")', "hello, world!"), ("strlen(s)", 12), ("s[1]", ord("e")),
        ("substr(s, 7)", "world"), ("substr(s, -5, 3)", "wor"), ("substr(s, 1, -8)", "ell"),
        ("substr(s, 40)", ""), ("s + 7", "world"), ("toupper(s)", "HELLO, WORLD"),
        ('tolower("A-Z")', "a-z"), ('index(s, "o")', 4), ('index(s, "o", 5)', 8),
        ('index("aaab", "aab")', 1), ('rindex(s, "l")', 10), ('rindex(s, "l", 9)', 3),
        ('index(s, "z")', -1), ('strstr(s, "lo")', "lo, world"), ('strstr(s, "z") == NULL', 1),
        ("strchr(s, 'o')", "o, world"), ("strrchr(s, 'o')", "orld"),
        ('strtok(s, ", ")', "hello"), ('strtok(NULL, ", ")', "world"),
        ('strtok(NULL, ", ") == NULL', 1), ("lltostr(-120)", -120), ("lltostr(255, 16)", "0xff"),
        ('strtoll(" -42x")', -42), ('strtoll("0xfF", 16)', 255),
        ('s == "hello, world"', 1), ('s == "hello, worl"', 0), ('s != "hello, world!"', 1),
        ('s < "help"', 1), ('s >= strjoin("hello", ", world")', 1), ('"\\xff" > s', 1),
        ('names["a"] == NULL', 1), ('names["b"]', "x"), ('names["c"] == ""', 1),
    ], setup='s = "hello, world"; names["b"] = "x"; names["c"] = ""')


def test_strings_are_cut_at_strsize(machine):
    assert_values(machine, [
        ('"abcdefgh"', "abcde"), ('strjoin("abc", "def")', "abcde"), ("execname", "cpctr"),
        ("lltostr(1234567)", 12345), ('s == "abcdeXYZ"', 1), ("sizeof(string)", 5),
    ], "-xstrsize=5", setup='s = "abcdefgh"')


def test_paths(machine):
    assert_values(machine, [
        ('basename("/a/bc//")', "bc"), ('basename("//")', "/"), ('basename("")', "."),
        ('dirname("/a/b//c/")', "/a/b"), ('dirname("a")', "."), ('dirname("/a")', "/"),
        ('cleanpath("/a/./b/../../c//d/")', "/c/d"), ('cleanpath("../a/../../b")', "../../b"),
        ('cleanpath("/..")', "/"), ('cleanpath("a/..")', "."), ('cleanpath(".../.a")', ".../.a"),
    ])


def test_network_addresses_and_byte_order(machine):
    assert_values(machine, [
        ("htons(0x1234) == 0x3412 && ntohl(1) == 1 << 24 && htonll(1) == 1 << 56", 1),
        ("inet_ntoa(&a[3])", "10.0.0.255"), ("inet_ntop(AF_INET6, a)", "2001:db8::a00:ff"),
        ("link_ntop(ARPHRD_ETHER, a)", "20:01:0d:b8:00:00"),
        ("inet_ntop(AF_INET6, mapped)", "::ffff:0.0.0.1"),
        ("inet_ntoa6((struct in6_addr *)mapped)", "0.0.0.1"),
        ("inet_ntop(AF_INET6, alloca(16))", "::"), ("getmajor(0x800003)", 8),
        ("getminor(0x800003)", 3),
    ], declarations="uint32_t a[4], mapped[4];", setup="""
        a[0] = htonl(0x20010db8); a[3] = htonl(0x0a0000ff);
        mapped[2] = htonl(0xffff); mapped[3] = htonl(1)""")


def test_scratch_memory(machine):
    assert begin(machine, """
        p = (char *)alloca(16); bcopy("abcdef", p + 1, 3); trace(p[0]); p[0] = '>';
        trace(stringof(p))""") == "0>abc"


def test_copying_from_the_target(machine):
    output = run_quietly(machine, """
        syscall::chdir:entry /pid == $target/ {
            this->own = alloca(8);
            copyinto(arg0 + 1, 2, this->own);
            printf("%s %s %c %s\\n", copyinstr(arg0), copyinstr(arg0, 3), *(char *)copyin(arg0, 1),
                   stringof(this->own));
        }""", "-c", f"{machine.workload('system_calls', '-pthread')} chdir /no/such")
    assert output == "/no/such /no / no\n\n"
