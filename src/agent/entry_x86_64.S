/*
 * Every register is preserved, not only those that the ABI names: a compiler that can see a
 * function keeps values in whichever registers that function leaves alone.
 */
#include "agent/calibration.h"
#include "agent/return_map.h"

.macro routine name
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

.macro save
    .irp name, rdi, rsi, rdx, rcx, r8, r9, r10, r11
    push %\name
    .endr
.endm

.macro restore
    .irp name, r11, r10, r9, r8, rcx, rdx, rsi, rdi
    pop %\name
    .endr
.endm

    .text
    .p2align 6
/* The stub has pushed its word and %rax, and put the address of its displaced code in %rax. */
routine agent_entry
    push %rax
    save
    mov 80(%rsp), %edi
    lea 96(%rsp), %rsi
    lea 88(%rsp), %rdx
    call agent_enter
    test %al, %al
    restore
    mov 8(%rsp), %rax
    jnz 1f
    add $24, %rsp
    jmp *-24(%rsp)

2:  .quad return_map - 2b
    /* A call puts the new return address in place, so that the CPU predicts both returns. */
1:  add $32, %rsp
    .cfi_startproc simple
    return_rules 7, 16, 16
    call *-32(%rsp)
routine agent_return
    .if agent_return - 2b - 16
    .error "the unwind rules would not find return_map"
    .endif
    push %rax
    .cfi_endproc
    push %rax
    save
    lea 80(%rsp), %rdi
    call agent_leave
    mov %rax, 72(%rsp)
    restore
    pop %rax
    ret

routine agent_has_shadow_stack
    xor %eax, %eax
    rdsspq %rax /* does nothing without one */
    test %rax, %rax
    setnz %al
    ret

routine calibration_loop
    push %rax
1:  call *%rsi
    dec %rdi
    jnz 1b
    pop %rax
routine calibration_bare
    ret

/* An empty function as it is once patched, with its stub. */
.macro patched name, word
    .p2align 6
routine \name
    jmp 1f
2:  ret
    .p2align 6
1:  push $\word
    push %rax
    lea 3f(%rip), %rax
    jmp *entry_routine(%rip)
3:  jmp 2b
.endm

    patched calibration_timed, CALIBRATION_TIMED
    patched calibration_passed, CALIBRATION_PASSED

    .section .data.rel.ro, "aw"
    .p2align 3
entry_routine:
    .quad agent_entry

    .section .note.GNU-stack, "", @progbits
