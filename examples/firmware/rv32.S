// The port for QEMU's virt machine, in machine mode. A saved context has 128 bytes on the task's
// stack, with mepc first and each register at four times its number.

#define MTIMECMP 0x2004000
#define MTIME 0x200bff8
#define TICK_CYCLES 80 // 8 us at 10 MHz
#define UART 0x10000000
#define FINISHER 0x100000
#define MIE 8
#define TIMER_BIT 0x80
#define MACHINE_ECALL 11

.macro function name
    .global \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro each_register operation
    .irp n, 1,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \operation x\n, 4 * \n(sp)
    .endr
.endm

    .cfi_sections .debug_frame
    .section .vectors, "ax"
function reset
    la sp, main_stack + 256
    jal main
end reset

    .text
    .balign 4
function trap_entry
    addi sp, sp, -128
    each_register sw
    csrr t0, mepc
    sw t0, 0(sp)
    mv s0, sp
    la sp, handler_stack + 128
    csrr t1, mcause
    bltz t1, 1f
    addi t1, t1, -MACHINE_ECALL
    bnez t1, 3f
    addi t0, t0, 4
    sw t0, 0(s0)
    j 2f
1:  li t1, MTIMECMP // its low word lasts for 7 minutes
    lw t2, 0(t1)
    addi t2, t2, TICK_CYCLES
    sw t2, 0(t1)
    jal kernel_tick
2:  mv a0, s0
    jal kernel_switch
    mv sp, a0
    lw t0, 0(sp)
    csrw mepc, t0
    each_register lw
    addi sp, sp, 128
    mret
3:  jal port_exit
end trap_entry

function port_first_context
    addi a0, a0, -128
    sw a1, 0(a0)
    ret
end port_first_context

function port_start
    la t0, trap_entry
    csrw mtvec, t0
    li t0, MTIME
    lw t1, 0(t0)
    addi t1, t1, TICK_CYCLES
    li t0, MTIMECMP
    sw t1, 0(t0)
    sw zero, 4(t0)
    li t0, TIMER_BIT
    csrs mie, t0
    csrsi mstatus, MIE
    jal port_yield
end port_start

function port_yield
    ecall
    ret
end port_yield

function port_stop_timer
    csrw mie, zero
    ret
end port_stop_timer

function port_put
    li t0, UART
    sb a0, 0(t0)
    ret
end port_put

function port_exit
    li t0, FINISHER
    li t1, 0x5555
    sw t1, 0(t0)
1:  j 1b
end port_exit

function filter
1:  addi a0, a0, -1
    bnez a0, 1b
    ret
end filter

function compress
1:  addi a0, a0, -1
    bnez a0, 1b
    ret
end compress

function update
    csrci mstatus, MIE
1:  addi a0, a0, -1
    bnez a0, 1b
    csrsi mstatus, MIE
    ret
end update

    .local main_stack, handler_stack
    .comm main_stack, 256, 16
    .comm handler_stack, 128, 16
