/* A 32-bit x86 program, built without a C library, whose one execve fails. */
#if defined(__i386__)
__asm__(".globl _start\n"
        "_start: mov $11, %eax; mov $1f, %ebx; xor %ecx, %ecx; xor %edx, %edx; int $0x80\n"
        "        mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
        "1:      .asciz \"/no/such/program\"\n");
#endif
