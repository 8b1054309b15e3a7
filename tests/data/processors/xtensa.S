# fib(7) with register windows, which makes 41 calls, and then 5 calls of `leaf` from a
# zero-overhead loop. The ESP8266's assembler knows neither, so those instructions are numbers.
        .macro  entry
        .byte   0x36, 0x41, 0x00
        .endm
        .macro  callx8 register
        .byte   0xe0, \register, 0x00
        .endm
        .macro  retw
        .byte   0x1d, 0xf0
        .endm
        .macro  function name
        .align  4
        .type   \name, @function
\name:
        .endm

        .text
        .literal_position
        .global _start
        function _start
        movi    a10, 7
        movi    a8, fib
        callx8  8
        movi    a3, 5
        .begin  no-transform
        .byte   0x76, 0x83, 5           # loop a3, past the next two instructions
        call0   leaf
        addi    a4, a4, 1
        .end    no-transform
        movi    a6, 0
        movi    a2, 118                 # exit
        syscall
        .size   _start, . - _start

        function fib
        entry
        blti    a2, 2, 1f
        addi    a10, a2, -1
        movi    a8, fib
        callx8  8
        mov     a3, a10
        addi    a10, a2, -2
        movi    a8, fib
        callx8  8
        add     a2, a3, a10
1:      retw
        .size   fib, . - fib

        function leaf
        ret
        .size   leaf, . - leaf
