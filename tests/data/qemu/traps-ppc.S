# Three system calls, three traps in mid-block and one decrementer interrupt, on QEMU's e500 board.
        .text
        .globl _start
_start: lis     3, handler@h
        mtspr   63, 3                   # IVPR
        li      3, handler@l
        mtspr   406, 3                  # IVOR6
        li      3, return@l
        mtspr   408, 3                  # IVOR8
        li      3, quit@l
        mtspr   410, 3                  # IVOR10
        li      3, 3
        mtctr   3
round:  nop
calls:  sc
        li      4, 1
faults: twnei   4, 0
after:  addi    5, 5, 1
        bdnz    round
        lis     3, 0x400
        mtspr   340, 3                  # TCR
        li      3, 1000
        mtspr   22, 3                   # DEC
        wrteei  1
idle:   b       idle

        .balign 16
handler: mfsrr0 6
        addi    6, 6, 4
        mtsrr0  6
        nop
return: rfi

        .balign 16
quit:   lis     3, 0x8000               # a TLB entry for the board's registers
        ori     3, 3, 0x500
        mtspr   625, 3
        lis     3, 0x1001
        mtspr   624, 3
        lis     4, 0xe000
        ori     3, 4, 0xa
        mtspr   626, 3
        ori     3, 4, 0x3f
        mtspr   627, 3
        tlbwe
        oris    4, 4, 0xe
        li      3, 2
        stw     3, 0xb0(4)              # RSTCR
1:      b       1b
