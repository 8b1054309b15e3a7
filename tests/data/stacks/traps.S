// Every instruction is four bytes, so "main+2" in a test is main's third.
    .option norvc
    .option norelax
    .macro function name
    .type \name, @function
    .size \name, 1f - \name
\name:
    .endm

    .globl _start
    function _start
    jal main
    j .
1:  function main
    jal work
    jal work
    jal faulty
    ret
1:  function work
    nop
    jal leaf
    beqz a0, work
    ret
1:  function leaf
    nop
    ret
1:  function faulty
    lw a0, 0(a0)
    ecall
    j leaf
1:  function other_task
    jal work
    j other_task
1:  function handler
    sw a0, 0(a1)
    mret
1:
    .data
    .type current_task, @object
    .size current_task, 4
current_task:
    .word 0
