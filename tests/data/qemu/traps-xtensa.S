# Three system calls, three illegal instructions and one timer interrupt, on QEMU's sim board.
        .text
        .globl _start
_start: j       begin
        .align  4
base:   .word   vectors
begin:  l32r    a2, base
        .byte   0x20, 0xe7, 0x13        # wsr.vecbase a2
        movi    a2, 0
        wsr.ps  a2
        movi    a4, 3
        movi    a6, 0
round:  addi    a4, a4, -1
calls:  .byte   0x00, 0x50, 0x00        # syscall
        movi    a3, 1
faults: ill
after:  addi    a5, a5, 1
        bnez    a4, round
        movi    a6, 1
        rsr.ccount a2
        addmi   a2, a2, 0x1000
        wsr.ccompare0 a2
        movi    a2, 0x40
        wsr.intenable a2
idle:   j       idle

        .balign 1024
vectors: .space 0x300
handler: bnez   a6, quit
        rsr.epc1 a2
        addi    a2, a2, 3
        wsr.epc1 a2
        rfe
quit:   movi    a2, 1
        movi    a3, 0
        .byte   0x00, 0x51, 0x00        # simcall
