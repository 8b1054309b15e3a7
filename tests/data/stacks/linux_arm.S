@ A Thumb program that calls through a nameless Arm stub, as a PLT has, and then takes a signal.
    .syntax unified
    .thumb
    .globl _start
    .type _start, %function
_start:
    movs r0, #10 @ SIGUSR1
    adr r1, .Laction
    movs r2, #0
    movs r3, #8
    movs r7, #174 @ rt_sigaction
    svc #0
    ldr r0, =.Lstub
    blx r0
    movs r0, #0
    movs r7, #1 @ exit
    svc #0
    .ltorg
    .balign 4
.Laction:
    .word handler, 0x04000000, restorer, 0, 0
    .size _start, . - _start

    .arm
.Lstub:
    ldr ip, 1f
    bx ip
1:  .word raise

    .thumb
    .type raise, %function
raise:
    movs r7, #20 @ getpid
    svc #0
    movs r1, #10
    movs r7, #37 @ kill
    svc #0
    bx lr
    .size raise, . - raise

    .type handler, %function
handler:
    bx lr
    .size handler, . - handler

    .type restorer, %function
restorer:
    movs r7, #119 @ sigreturn
    svc #0
    .size restorer, . - restorer
