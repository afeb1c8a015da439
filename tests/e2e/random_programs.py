"""Random D programs that are well typed, from a grammar of most of the language."""

import random
import re

DECLARATIONS = """
struct inner { char tag; short list[3]; };
struct record { int n; string name; char text[12]; unsigned bits : 5; long wide : 40;
                struct inner inner[2]; union { long whole; char bytes[8]; }; char *pointer; };
typedef struct { int next; string label; } view_t;
translator view_t < long n > { next = n + 1; label = lltostr(n); };
inline long twice[long n] = n > 0 ? n + n : -n;
inline string who = strjoin(execname, "!");
int gi; unsigned char gc; long gl; self int si; self long sl; this short ti; this uint64_t tl;
string gs; self string ss; this string ts; char *gp; self char *sp; this char *tp;
struct record gr, ar[int]; self struct record sr; this struct record tr;
long ai[int], ak[string, long], aq[struct inner]; self int sa[string]; string as[long];
int table[8]; this long row[4]; self int spec;
"""

# <name> expands to one of the name's rules, which are separated by ` ; `. The rules before `;;` do
# not lead back to their name.
GRAMMAR = {
    "number": "0 ; 1 ; 2 ; 7 ; -1 ; 255 ; 4096 ; 0x7fffffff ; 0x80000000 ; 1l << 40 ; -1ul ; 'a'",
    "small": "0 ; 1 ; 3 ; 8 ; 16 ; 100 ;; <int> & 15 ; <int>",
    "size": "1 ; 8 ; 16 ; 33 ; 100 ;; (<int>) + gi & 63",
    "index": "0 ; 1 ;; (<int>) & 1 ; (<int>) + gi",
    "builtin": "pid ; tid ; ppid ; uid ; gid ; cpu ; chip ; lgrp ; id ; epid ; errno ; "
               "timestamp ; walltimestamp ; vtimestamp ; arg0 ; arg1 ; arg2 ; arg5 ; arg9 ; "
               "caller ; ucaller ; stackdepth ; ustackdepth ; uregs[R_PC] ; curthread->prio ; "
               "curpsinfo->pr_pid ; curlwpsinfo->pr_lwpid ; curthread->group_leader->tgid ; "
               'rand() ; cpcread("page_faults")',
    "variable": "gi ; gc ; gl ; self->si ; self->sl ; this->ti ; this->tl ;; ai[<int>] ; "
                "ak[<string>, <int>] ; self->sa[<string>] ; aq[<record>.inner[<index>]] ; "
                "table[<index>] ; this->row[<index>] ; <record>.<field> ; <record>.<field> ; "
                "(<pointer>)[<index>] ; *(int *)(<pointer>)",
    "field": "n ; bits ; wide ; whole ;; text[<index>] ; bytes[<index>] ; "
             "inner[<index>].list[<index>]",
    "record": "gr ; self->sr ; this->tr ;; ar[<int>] ; (*(struct record *)(<pointer>))",
    "record_value": "<record> ;; (<int> ? <record> : <record>) ; (<record> = <record_value>)",
    "operator": "+ ; - ; * ; & ; | ; ^ ; << ; >> ; && ; || ; ^^ ; <order>",
    "order": "== ; != ; < ; <= ; > ; >=",
    "change": "= ; = ; += ; -= ; *= ; |= ; <<=",
    "int": "(<number>) ; <builtin> ; <variable> ; <variable> ;; (<int> <operator> <int>) ; "
           "(<int> <operator> <int>) ; (<int> / (<int> + gl)) ; (<int> % 10) ; (- <int>) ; "
           "(!<int>) ; ((char)<int>) ; ((unsigned)<int>) ; (<int> ? <int> : <int>) ; "
           "(<int>, <int>) ; (<variable> <change> <int>) ; (<variable>)++ ; (--<variable>) ; "
           "(<string> <order> <string>) ; (<string> == NULL) ; (<pointer> <order> <pointer>) ; "
           "(<pointer> - <pointer>) ; (<string>)[gc] ; <record_value>.n ; <call> ; <call>",
    "call": "strlen(<string>) ; index(<string>, <string>) ; rindex(<string>, <string>, <small>) ; "
            "strtoll(<string>) ; strtoll(<string>, <small>) ; htons(<int>) ; ntohl(<int>) ; "
            "htonll(<int>) ; progenyof(<int>) ; getmajor(<int>) ; getminor(<int>) ; "
            "twice[<int>] ; xlate<view_t>((long)<int>).next ; mutex_owned(<pointer>) ; "
            "speculation()",
    "text_variable": "gs ; self->ss ; this->ts ;; as[<int>] ; <record>.name",
    "string": '"" ; "a" ; "/usr/../lib//x.so" ; '
              '"long long long long long long long long long long long long long long " ; '
              "execname ; probefunc ; probename ; who ; <text_variable> ; <text_variable> ;; "
              "strjoin(<string>, <string>) ; substr(<string>, <small>) ; "
              "substr(<string>, <int>, <int>) ; toupper(<string>) ; tolower(<string>) ; "
              "basename(<string>) ; dirname(<string>) ; cleanpath(<string>) ; "
              "strchr(<string>, <int>) ; strrchr(<string>, <int>) ; strstr(<string>, <string>) ; "
              "strtok(<string>, <string>) ; strtok(NULL, <string>) ; lltostr(<int>) ; "
              "lltostr(<int>, <small>) ; copyinstr(arg1) ; copyinstr(arg0, <small>) ; "
              "stringof(<pointer>) ; stringof(<record>.text) ; stringof(curthread->comm) ; "
              "stringof(curpsinfo->pr_psargs) ; inet_ntoa((void *)<pointer>) ; "
              "inet_ntoa6((void *)<pointer>) ; inet_ntop(AF_INET6, <pointer>) ; "
              "link_ntop(<small>, <pointer>) ; (<int> ? <string> : <string>) ; "
              "(<text_variable> = <string>) ; xlate<view_t>((long)<int>).label",
    "pointer_variable": "gp ; self->sp ; this->tp",
    "pointer": "<pointer_variable> ; ((char *)alloca(<size>)) ; ((char *)curthread) ; "
               "((char *)0) ;; ((char *)copyin(arg1, <size>)) ; (<pointer> + ((<small>) & 31)) ; "
               "((char *)&table[<index>]) ; (&self->sr.text[<index>]) ; ((char *)this->row) ; "
               "((char *)<string>) ; (<int> ? <pointer> : <pointer>) ; "
               "(<pointer_variable> = <pointer>) ; (<pointer_variable>++)",
    "shown": "<int> ; <string> ; <pointer> ; <record_value> ; <place> ; xlate<view_t>(gl)",
    "place": "stack() ; stack(3) ; ustack() ; ustack(2) ; func(caller) ; mod(<int>) ; "
             "ufunc(<int>) ; uaddr(ucaller) ; umod(<int>) ; uline(uregs[R_PC])",
    "effect": "<variable> <change> <int> ; <variable> = <int> ; <text_variable> = <string> ; "
              "self->ss = NULL ; <pointer_variable> = <pointer> ; <record> = <record_value> ; "
              "self->sr = 0 ; <record>.text = <string> ; bcopy(<pointer>, <pointer>, <small>) ; "
              "copyinto(arg1, <small>, <pointer>) ; self->spec = speculation() ; <int>",
    "recording": 'trace(<shown>) ; printf("%d %s %p\\n", <int>, <string>, <pointer>) ; '
                 'printf("%*d %.*s %a %A %Y\\n", 5, <int>, 3, <string>, caller, ucaller, <int>) ; '
                 "tracemem(<pointer>, 24) ; tracemem(<pointer>, 64, <int>) ; print(<record>) ; "
                 "print((struct inner *)<pointer>) ; <place>",
    "aggregating": "@count[<string>] = count() ; @sum[<int>, <string>] = sum(<int>) ; "
                   "@min = min(<int>) ; @max[<pointer>] = max(<int>) ; "
                   "@avg[stack(4)] = avg(<int>) ; "
                   "@stddev[ustack(), ufunc(<int>)] = stddev(<int>) ; "
                   "@quantize[<record_value>] = quantize(<int>, <int>) ; "
                   "@linear[<string>, <string>, <int>] = lquantize(<int>, -10, 100, 5) ; "
                   "@log = llquantize(<int>, 10, 0, 6, 20)",
    "acting": 'printa(@all) ; printa("%@d", @all) ; clear(@all) ; trunc(@all, <int>) ; '
              'normalize(@all, 3) ; denormalize(@all) ; setopt("quiet")',
    "any": "<effect> ; <effect> ; <recording> ; <aggregating> ; <aggregating> ; <acting>",
    "speculative": "<effect> ; <recording>",
    "settling": "<effect> ; commit(self->spec) ; discard(self->spec) ; commit(<int>)",
}

DEPTHS = [0, 1, 2, 3] * 8 + [4, 5, 6]
OWN_PROBES = ["BEGIN", "END", "ERROR"]
# They fire anywhere, so their clauses test for the target first. That is tests/workloads/marked.c.
PROBES = ["syscall::write:entry", "syscall::*map*:return", "syscall:::entry", "profile-997",
          "tick-10ms", "cpc:::page_faults-all-10", "cpc:::cpu_clock-user-1000000", "proc:::exit",
          "sched:::off-cpu", "sdt:::sys_exit", "pid$target:a.out:places:entry",
          "pid$target:a.out:sizes:return", "shop$target:::places"]
OPTIONS = ["strsize=7", "strsize=1k", "strsize=16k", "scratchsize=100", "scratchsize=64k",
           "nspec=1", "flowindent", "bufpolicy=ring", "bufpolicy=fill", "stackframes=1",
           "ustackframes=500", "dynvarsize=64m"]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.choice = self.random.choice

    def expand(self, name, depth):
        plain, _, recursive = GRAMMAR[name].partition(" ;; ")
        rules = plain.split(" ; ")
        if recursive and depth > 0 and self.random.randrange(4):
            rules = recursive.split(" ; ")
        return re.sub(f"<({'|'.join(GRAMMAR)})>",
                      lambda match: self.expand(match[1], depth - bool(recursive)),
                      self.choice(rules))

    def statements(self, kind, most, depth=2):
        lines = []
        for _ in range(self.random.randint(1, most)):
            if depth > 0 and self.random.randrange(6) == 0:
                lines.append(f"if ({self.expand('int', 2)}) {{\n"
                             f"{self.statements(kind, 3, depth - 1)}"
                             f"}} else {{\n{self.statements(kind, 2, depth - 1)}}}\n")
            else:
                lines.append(f"{self.expand(kind, self.choice(DEPTHS))};\n")
        return "".join(lines)

    def clause(self, probes, most_statements):
        kind = self.choice(["any"] * 4 + ["speculative", "settling"])
        if self.random.randrange(4) == 0:
            names, tests = self.random.sample(OWN_PROBES, self.random.randint(1, 2)), []
        else:
            names, tests = self.random.sample(probes, self.random.randint(1, 2)), ["pid == $target"]
        tests += [self.expand("int", 2)] * self.random.randrange(2)
        predicate = f"/ {' && '.join(tests)} /" if tests else ""
        start = "speculate(self->spec);\n" if kind == "speculative" else ""
        body = start + self.statements(kind, most_statements)
        return f"{', '.join(names)} {predicate} {{\n{body}}}\n"

    def program(self, most_clauses, more_probes=()):
        options = self.random.sample(OPTIONS, self.random.randrange(3))
        probes = self.random.sample([*PROBES, *more_probes], 3)
        most_statements = self.choice([2, 6, 12])
        clauses = [self.clause(probes, most_statements)
                   for _ in range(self.random.randint(1, most_clauses))]
        return "".join([*(f"#pragma D option {option}\n" for option in options), DECLARATIONS,
                        "BEGIN { @all[1] = count(); }\n", *clauses])
