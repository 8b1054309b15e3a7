# Calls `add_six` four times.
        .global _start
        .type   _start, @function
_start: li      a0, 0
        li      s0, 4
1:      jal     add_six
        addi    s0, s0, -1
        bnez    s0, 1b
        j       .
        .size   _start, . - _start

        .type   add_six, @function
add_six:
        addi    a0, a0, 6
        ret
        .size   add_six, . - add_six
