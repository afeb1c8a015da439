/*
 * Every register is preserved but x16 and x17, which any call may change: a compiler that can see
 * a function keeps values in whichever registers that function leaves alone.
 */
#include "agent/calibration.h"
#include "agent/return_map.h"

.macro routine name
    .globl \name
    .hidden \name
    .type \name, %function
\name:
.endm

.macro transfer pair
    \pair x0, x1, [sp]
    \pair x2, x3, [sp, 16]
    \pair x4, x5, [sp, 32]
    \pair x6, x7, [sp, 48]
    \pair x8, x9, [sp, 64]
    \pair x10, x11, [sp, 80]
    \pair x12, x13, [sp, 96]
    \pair x14, x15, [sp, 112]
    \pair x17, x18, [sp, 128]
.endm

    .text
    .p2align 6
/* x17 is the address of the stub's displaced code, which its word precedes. */
routine agent_entry
    sub sp, sp, 160
    transfer stp
    str x30, [sp, 144]
    ldur w0, [x17, -4]
    add x1, sp, 160
    add x2, sp, 144
    bl agent_enter
    mov w16, w0
    ldr x30, [sp, 144]
    transfer ldp
    add sp, sp, 160
    tbnz w16, 0, 1f
    br x17

    .p2align 3
2:  .quad return_map - 2b
    .cfi_startproc simple
    return_rules 31, 30, 12
1:  blr x17
routine agent_return
    sub sp, sp, 160
    .cfi_endproc
    transfer stp
    add x0, sp, 160
    bl agent_leave
    mov x30, x0
    transfer ldp
    add sp, sp, 160
    ret

routine agent_has_shadow_stack
    mov x16, 1
    hint 40 /* chkfeat: clears the bit if the guarded control stack is on */
    eor x0, x16, 1
    ret

routine calibration_loop
    str x30, [sp, -16]!
1:  blr x1
    subs x0, x0, 1
    b.ne 1b
    ldr x30, [sp], 16
routine calibration_bare
    ret

/* An empty function as it is once patched, with its stub. */
.macro patched name, word
    .p2align 6
routine \name
    b 1f
2:  ret
    .p2align 6
1:  adr x17, 3f
    adr x16, agent_entry
    br x16
    .word \word
3:  b 2b
.endm

    patched calibration_timed, CALIBRATION_TIMED
    patched calibration_passed, CALIBRATION_PASSED

    .section .note.GNU-stack, "", %progbits
