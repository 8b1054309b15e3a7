# Three system calls and three misaligned loads in mid-block, on QEMU's Malta board.
        .set noreorder
        .text
        .globl _start
_start: la      $t0, vectors
        mtc0    $t0, $15, 1             # EBase
        mtc0    $zero, $12              # Status
        li      $s0, 3
round:  addiu   $s0, $s0, -1
calls:  syscall
        lui     $t0, 0x8000
faults: lw      $t1, 1($t0)
after:  addiu   $s1, $s1, 1
        bnez    $s0, round
        nop
quit:   lui     $t0, 0xbf00             # the board's reset register
        li      $t1, 0x42
        sw      $t1, 0x500($t0)
1:      wait
        b       1b
        nop

        .section .vectors, "ax"
vectors: .space 0x180
handler: mfc0   $k0, $14
        addiu   $k0, $k0, 4
        mtc0    $k0, $14
        eret
