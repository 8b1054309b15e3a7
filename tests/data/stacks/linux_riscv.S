# Lazy binding, and a coroutine that is switched to by a jump, both as glibc does them.
.macro function name
    .type \name, @function
\name:
.endm

    .globl _start
function _start
    jal _dl_runtime_resolve
    la s1, coroutine
    .rept 3
    jal swap
    .endr
    li a0, 0
    li a7, 93 # exit
    ecall

function _dl_runtime_resolve
    la t1, bound
    jr t1

function bound
    ret

function swap
    mv t1, s1
    mv s1, ra
    jr t1

function coroutine
1:  jal swap
    jal bound
    j 1b
