#pragma once

/*
 * Defines `name` as the bytes of a file, followed by a zero byte, and `name_end` as their end.
 * The path is relative to EMBED_FOLDER, which the build defines for the file that uses this.
 */
#define EMBED(name, path)                                                                   \
    __asm__(".pushsection .rodata\n.balign 8\n" #name ":\n.incbin \"" EMBED_FOLDER "/" path \
            "\"\n" #name "_end:\n.byte 0\n.popsection");                                    \
    extern const char name[] __attribute__((visibility("hidden"))),                         \
        name##_end[] __attribute__((visibility("hidden")))
