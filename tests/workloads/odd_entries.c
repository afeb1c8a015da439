/* Functions whose first instructions are hard to move. Calls each ten times, and prints the sum. */
#include "workload.h"

#define FUNCTION(name, code)                                                           \
    __asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name              \
            ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " #name ", . - " #name); \
    long name(long, long (*)(long))

__attribute__((visibility("hidden"))) long datum = 5;

/* The linker can be told to put this in a segment of its own. */
NAMED __attribute__((visibility("hidden"), section("far"))) long triple(long value)
{
    return value * 3 + datum;
}

#ifdef __x86_64__
FUNCTION(loads, "cmpq $5, datum(%rip); sete %al; movzbl %al, %eax; ret");
FUNCTION(branches, "test %edi, %edi; je 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret");
FUNCTION(jumps, ".byte 0xe9; .long triple - . - 4");
FUNCTION(calls, "push %rax; .cfi_def_cfa_offset 16; call triple; pop %rcx; ret");
FUNCTION(calls_pointer,
         "sub $8, %rsp; .cfi_def_cfa_offset 16; call *%rsi; pop %rcx; .cfi_def_cfa_offset 8; ret");
FUNCTION(loops, "1: dec %rdi; jg 1b; mov %rdi, %rax; ret");
FUNCTION(entered_late, "inc %edi; .Llate: lea 7(%rdi), %rax; ret");
FUNCTION(enters_late, "add $100, %rdi; nop; jmp .Llate");
FUNCTION(cramped, "mov %edi, %eax; ret");
FUNCTION(neighbour, "lea 1000(%rdi), %rax; ret; .p2align 4");
FUNCTION(padded, "mov %edi, %eax; ret");
__asm__(".p2align 4");

/* None of these is called. Code without a symbol follows each, and refers to its third byte. */
#define REFERRED_TO(name, code)                            \
    FUNCTION(name, "inc %edi; 1: lea 7(%rdi), %rax; ret"); \
    __asm__(code)

REFERRED_TO(by_short_branch, "jne 1b");
REFERRED_TO(by_loop, "loop 1b");
REFERRED_TO(by_long_jump, ".fill 300, 1, 0x90; jmp 1b");
REFERRED_TO(by_long_branch, ".fill 300, 1, 0x90; js 1b");
REFERRED_TO(by_transaction, "xbegin 1b");
REFERRED_TO(by_address, "lea 1b(%rip), %r11");
REFERRED_TO(in_constant, ".byte 0x48, 0xb8, 0xe9; .long 1b - . - 4; .byte 0xeb, 1b - . - 1, 0");
FUNCTION(by_table, "inc %edi; 1: lea 3f(%rip), %rax; 2: jmp *%rax; .pushsection .rodata;"
                   "3: .rept 300; .long 2b - 3b; .endr; .long 1b - 3b; .popsection");
#else
FUNCTION(loads, "adrp x1, datum; ldr x0, [x1, :lo12:datum]; ret");
FUNCTION(branches, "tbz x0, 0, 1f; mov x0, 1; ret; 1: mov x0, 2; ret");
FUNCTION(jumps, "b triple");
FUNCTION(calls, "str x30, [sp, -16]!; bl triple; ldr x30, [sp], 16; ret");
FUNCTION(calls_pointer, "cbz x0, 1f; br x1; 1: ret");
FUNCTION(loops, "1: subs x0, x0, 1; b.gt 1b; ret");
FUNCTION(entered_late, "add x0, x0, 1; .Llate: add x0, x0, 7; ret");
FUNCTION(enters_late, "add x0, x0, 100; b .Llate");
FUNCTION(cramped, "ret");
FUNCTION(neighbour, "adr x1, neighbour; ldr w0, [x1, 4]; ret");
FUNCTION(padded, "ret");
#endif
__asm__(".text\n.p2align 4");

int main(void)
{
    long (*const functions[])(long, long (*)(long)) = {
        loads,        branches,    jumps,   calls,     calls_pointer, loops,
        entered_late, enters_late, cramped, neighbour, padded};
    long sum = 0;
    for (long n = 0; n < 10; n++)
        for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
            sum = sum * 3 % 1000003 + functions[i](n, triple);
    printf("sum=%ld\n", sum);
    return 0;
}
