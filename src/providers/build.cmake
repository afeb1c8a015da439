# glibc lists the system calls of all architectures; the preprocessor keeps the target's.
find_file(SYSCALL_LIST bits/syscall.h REQUIRED)
file(STRINGS ${SYSCALL_LIST} SYSCALL_GUARDS REGEX "^#ifdef __NR_")
list(TRANSFORM SYSCALL_GUARDS REPLACE "^#ifdef __NR_(.*)$" "\\0\n{\"\\1\", __NR_\\1},\n#endif\n")
string(JOIN "" SYSCALL_TABLE ${SYSCALL_GUARDS})
file(CONFIGURE OUTPUT generated/syscall_table.h CONTENT "${SYSCALL_TABLE}")
