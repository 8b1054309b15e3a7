// The port for QEMU's mps2-an385, a Cortex-M3. A saved context has 64 bytes: the processor pushes
// 32 of them on the task's stack, and PendSV_Handler the others.
    .syntax unified

#define ICSR 0xe000ed04
#define PENDSV_SET 0x10000000
#define SYSTICK 0xe000e010
#define TICK_CYCLES 200 // 8 us at 25 MHz
#define UART 0x40004000

.macro function name
    .global \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
    .ltorg
.endm

    .cfi_sections .debug_frame
    .section .vectors, "a"
    .word main_stack + 256, reset, 0, HardFault_Handler
    .fill 10, 4, 0
    .word PendSV_Handler, SysTick_Handler

    .text
function reset
    bl main
end reset

function HardFault_Handler
    b port_exit
end HardFault_Handler

function SysTick_Handler
    push {r4, lr}
    bl kernel_tick
    ldr r0, =ICSR
    mov r1, #PENDSV_SET
    str r1, [r0]
    pop {r4, pc}
end SysTick_Handler

function PendSV_Handler
    mrs r0, psp
    stmdb r0!, {r4-r11}
    bl kernel_switch
    ldmia r0!, {r4-r11}
    msr psp, r0
    mvn lr, #2 // to thread mode, on the task's stack
    bx lr
end PendSV_Handler

function port_first_context
    mov r2, #0x01000000 // xPSR in Thumb state
    bic r1, #1
    strd r1, r2, [r0, #-8]
    movs r1, #0
    str r1, [r0, #-64]! // r4, which must not look like unused stack
    bx lr
end port_first_context

function port_start
    ldr r0, =boot_context + 32
    msr psp, r0
    ldr r0, =UART
    movs r1, #1
    str r1, [r0, #8]
    ldr r0, =SYSTICK
    movs r1, #TICK_CYCLES - 1
    str r1, [r0, #4]
    movs r1, #7
    str r1, [r0]
    bl port_yield
end port_start

function port_yield
    ldr r0, =ICSR
    mov r1, #PENDSV_SET
    str r1, [r0]
    isb
    bx lr
end port_yield

function port_stop_timer
    ldr r0, =SYSTICK
    movs r1, #0
    str r1, [r0]
    bx lr
end port_stop_timer

function port_put
    ldr r1, =UART
    str r0, [r1]
    bx lr
end port_put

function port_exit
    movs r0, #0x18 // semihosting's SYS_EXIT
    ldr r1, =0x20026
    bkpt 0xab
end port_exit

function filter
1:  subs r0, #1
    bne 1b
    bx lr
end filter

function compress
1:  subs r0, #1
    bne 1b
    bx lr
end compress

function update
    cpsid i
1:  subs r0, #1
    bne 1b
    cpsie i
    bx lr
end update

    .local main_stack, boot_context
    .comm main_stack, 256, 8
    .comm boot_context, 32, 8
