"""Wrong scripts get one message that shows the place, and need no privilege to get it."""

import pytest

pytestmark = pytest.mark.no_root


def refusal(host, script, *arguments):
    (host.scratch / "s.d").write_text(script)
    result = host.run(host.cpctrace, "-e", "-s", "s.d", *arguments)
    assert (result.status, result.stdout, result.stderr.count("cpctrace: ")) == (1, "", 1)
    return result.stderr


def test_the_line_a_caret_and_a_suggestion(host):
    assert refusal(host, "BEGIN\n{\n\t@[exename] = count();\n}\n") == (
        "cpctrace: s.d:3:4: 'exename' is not defined\n"
        "    \t@[exename] = count();\n"
        "    \t  ^~~~~~~\n"
        "    did you mean 'execname'?\n")


@pytest.mark.parametrize("script, tag, text", [
    ("BEGIN { pritnf(1); }", "D_FUNC_UNDEF", "did you mean 'printf'?"),
    ("BEGIN { self->ts = 1; trace(ts); }", "D_IDENT_UNDEF", "did you mean 'self->ts'?"),
    ("BEGIN { @abc = count(); printa(@abd); }", "D_IDENT_UNDEF", "did you mean '@abc'?"),
    ("BEGIN { trace(curthread->tgi); }", "D_TYPE_MEMBER", "did you mean 'tgid'?"),
    ("BEGIN { trace(curthread.pid); }", "D_OP_SOU", "did you mean '->'?"),
    ("syscall::opneat:entry { }", "D_PDESC_ZERO", "did you mean 'openat' instead of 'opneat'?"),
    ("BEGN { }", "D_PDESC_ZERO", "did you mean 'BEGIN'"),
    ("tick-1us { }", "D_PDESC_ZERO", "200us"),
    ("#pragma D option quite\nBEGIN { }", "D_PRAGMA_OPTSET", "did you mean 'quiet'?"),
    ("#define N 1\nBEGIN { }", "D_PRAGCTL_INVAL", "with -C"),
    ("BEGIN { trace($target); }", "D_MACRO_UNDEF", "-c COMMAND or -p PID"),
    ("BEGIN { x = 1 y = 2; }", "D_SYNTAX", "expected ';', not 'y'"),
    ("BEGIN { while (1) x++; }", "D_SYNTAX", "D has no loops"),
    ("BEGIN { trace(“a”); }", "D_SYNTAX", "curly quote"),
    ('BEGIN { trace("a); }', "D_STR_NL", "closing quote"),
    ("BEGIN { trace(1.5); }", "D_FLT_ILL", "floating-point"),
    ('BEGIN { x = 1; x = "a"; }', "D_OP_INCOMPAT", "string cannot be assigned to int"),
    ('BEGIN { trace("a" + "b"); }', "D_OP_INCOMPAT", "strjoin()"),
    ("BEGIN { pid = 1; }", "D_OP_WRITE", "built in"),
    ("BEGIN { trace(1 / (2 - 2)); }", "D_DIV_ZERO", "divides by zero"),
    ('BEGIN { printf("%s", arg0); }', "D_PRINTF_ARG_TYPE", "copyinstr()"),
    ('BEGIN { printf("%d %d", 1); }', "D_PRINTF_ARG_PROTO", "no argument is left"),
    ('BEGIN { @ = count(); printa("%d", @); }', "D_PRINTF_ARG_PROTO", "%@d prints the value"),
    ("BEGIN { @a = count(); @a = sum(1); }", "D_AGG_REDEF", "count() elsewhere"),
    ('BEGIN { @a[1] = count(); @a["x"] = count(); }', "D_PROTO_ARG", "key 1"),
    ("BEGIN { @ = lquantize(1, 5, 2); }", "D_LQUANT_MISMATCH", "upper bound"),
    ("BEGIN { count(); }", "D_CG_EXPR", "must be assigned"),
    ('BEGIN { system("true"); }', "D_DESTRUCTIVE", "-w"),
    ("BEGIN { raise(9); }", "D_DESTRUCTIVE", "-w"),
    ("BEGIN { stop(); }", "D_DESTRUCTIVE", "-w"),
    ("BEGIN { speculate(1); @ = count(); }", "D_AGG_SPEC", "speculate()"),
    ("int a[2]; BEGIN { a[2] = 1; }", "D_ARR_BOUNDS", "index 2"),
    ("struct s { int a; } struct t { int b; }; BEGIN { }", "D_DECL_COMBO", "is a ; missing"),
    ("struct s { struct s { int a; }; }; BEGIN { }", "D_DECL_TYPERED", "already defined"),
    ("BEGIN { trace(args[0]); }", "D_ARGS_IDX", "dtrace:::BEGIN has no args[0]"),
    ("BEGIN { trace(curpsinfo->pr_size); }", "D_XLATE_NOCONV", "s.d:1:26"),
])
def test_refusals(host, script, tag, text):
    message = refusal(host, script, "-xerrtags")
    assert f"[{tag}]" in message and text in message and "^" in message


def test_a_negative_argument_must_fit(host):
    assert "64 bits" in refusal(host, "BEGIN { trace($1); }", "--", str(-2**63 - 1))


def test_preprocessed_scripts_keep_their_line_numbers(host):
    (host.scratch / "own.h").write_text("#define A 1\n#define B 2\n" + "\n" * 20)
    assert "s.d:3:" in refusal(host, '#include "own.h"\n\nBEGIN { trace(A + c); }', "-C")


DOUBLING = "inline int a0[int x] = x + x;" + "".join(
    f"inline int a{n + 1}[int x] = a{n}[a{n}[x]];" for n in range(7))


def chain(first, link):
    return first + "".join(link.format(n, n + 1) for n in range(300))


@pytest.mark.parametrize("script, limit", [
    ("BEGIN { trace(" + "(" * 100000 + "1); }", "256 levels"),
    ("BEGIN { " + "if (1) {" * 100000, "256 levels"),
    ("BEGIN { x = " + "-" * 100000 + "1; }", "256 levels"),
    ("struct {" * 100000, "256 levels"),
    ("int " + "(*" * 100000 + "p;", "256 levels"),
    ("BEGIN { trace(" + "pid + " * 100000 + "1); }", "2000 operations"),
    (DOUBLING + "BEGIN { trace(a7[pid]); }", "1000000 operands"),
    ("inline int f[int x] = x + x; BEGIN { trace(" + "f[" * 18 + "pid" + "]" * 18 + "); }",
     "too long"),
    ("char a[2000000]; BEGIN { }", "1048576 bytes"),
    (" " * (17 << 20), "16 MiB"),
    (chain("typedef int t0;", "typedef t{0} t{1}[1];"), "256 levels"),
    (chain("typedef int t0;", "typedef t{0} *t{1};"), "256 levels"),
    (chain("struct s0 { int m; };", "struct s{1} {{ struct s{0} m; }};"), "256 levels"),
    (chain("union u0 { int m; };", "union u{1} {{ union u{0}; union u{0}; }};"), "100000 members"),
    (chain("", 'BEGIN {{ cpcread("r{1}"); }}'), "256 events"),
    ("inline string f[string s] = pid ? s : s; BEGIN { @[" + "f[" * 99 + '"a"' + "]" * 100 +
     " = count(); }", "1000000 operands"),
], ids=range(16))
def test_input_past_a_limit(host, script, limit):
    message = refusal(host, script)
    assert limit in message and len(message) < 1000
