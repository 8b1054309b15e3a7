// The transfers that C cannot write, for the programs of known_calls.py.
//
//   int mark(context *)               setjmp under another name
//   void leap(context *)              longjmp
//   void swap(context *, context *)   a switch of coroutines
//   void by_hand(int, void (*)(int))  a call made of a jump, with the return address set by hand
//   long system_call(a, b, c, d, number)
//
// A context is 16 words: where to go on, the stack pointer, and the saved registers. With
// BY_JUMP, leap and swap end in a jump through a register, and else in a return.
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name
	.text

#if defined __x86_64__
.macro save
	mov (%rsp), %rax; mov %rax, (%rdi); lea 8(%rsp), %rax; mov %rax, 8(%rdi)
	mov %rbx, 16(%rdi); mov %rbp, 24(%rdi); mov %r12, 32(%rdi)
	mov %r13, 40(%rdi); mov %r14, 48(%rdi); mov %r15, 56(%rdi)
.endm
.macro go_on
	mov 16(%rdi), %rbx; mov 24(%rdi), %rbp; mov 32(%rdi), %r12
	mov 40(%rdi), %r13; mov 48(%rdi), %r14; mov 56(%rdi), %r15
	mov 8(%rdi), %rsp; mov $1, %eax
#ifdef BY_JUMP
	jmp *(%rdi)
#else
	push (%rdi); ret
#endif
.endm
FUNCTION(mark) save; xor %eax, %eax; ret; END(mark)
FUNCTION(leap) go_on; END(leap)
FUNCTION(swap) save; mov %rsi, %rdi; go_on; END(swap)
FUNCTION(by_hand) lea 1f(%rip), %rax; push %rax; push %rax; jmp *%rsi
1:	pop %rax; ret; END(by_hand)
FUNCTION(system_call) mov %rcx, %r10; mov %r8, %rax; syscall; ret; END(system_call)
FUNCTION(restorer) mov $15, %eax; syscall; END(restorer)
#ifndef HOSTED
FUNCTION(_start) call main; hlt; END(_start)
#endif

#elif defined __aarch64__
.macro save
	mov x9, sp; stp x30, x9, [x0]; stp x19, x20, [x0, 16]; stp x21, x22, [x0, 32]
	stp x23, x24, [x0, 48]; stp x25, x26, [x0, 64]; stp x27, x28, [x0, 80]; str x29, [x0, 96]
.endm
.macro go_on
	ldp x30, x9, [x0]; ldp x19, x20, [x0, 16]; ldp x21, x22, [x0, 32]; ldp x23, x24, [x0, 48]
	ldp x25, x26, [x0, 64]; ldp x27, x28, [x0, 80]; ldr x29, [x0, 96]; mov sp, x9; mov x0, 1
#ifdef BY_JUMP
	mov x16, x30; br x16
#else
	ret
#endif
.endm
FUNCTION(mark) save; mov x0, 0; ret; END(mark)
FUNCTION(leap) go_on; END(leap)
FUNCTION(swap) save; mov x0, x1; go_on; END(swap)
FUNCTION(by_hand) str x30, [sp, -16]!; adr x30, 1f; br x1
1:	ldr x30, [sp], 16; ret; END(by_hand)
FUNCTION(system_call) mov x8, x4; svc 0; ret; END(system_call)
FUNCTION(_start) bl main; udf 0; END(_start)

#elif defined __thumb__
	.syntax unified
	.thumb
.macro save
	mov r12, sp; str lr, [r0]; str r12, [r0, #4]; add r12, r0, #8; stm r12, {r4-r11}
.endm
.macro go_on
	add r12, r0, #8; ldm r12, {r4-r11}; ldr lr, [r0]; ldr r12, [r0, #4]; mov sp, r12; movs r0, #1
#ifdef BY_JUMP
	mov r12, lr; bx r12
#else
	bx lr
#endif
.endm
FUNCTION(mark) save; movs r0, #0; bx lr; END(mark)
FUNCTION(leap) go_on; END(leap)
FUNCTION(swap) save; mov r0, r1; go_on; END(swap)
FUNCTION(by_hand) push {r4, lr}; adr.w lr, 1f; orr lr, lr, #1; bx r1
1:	pop {r4, pc}; END(by_hand)
FUNCTION(system_call) push {r7, lr}; ldr r7, [sp, #8]; svc #0; pop {r7, pc}; END(system_call)
FUNCTION(_start) bl main; udf #0; END(_start)

#elif defined __riscv
.macro each_register operation
	\operation ra, 0(a0); \operation sp, 8(a0)
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	\operation s\n, (16 + 8 * \n)(a0)
	.endr
.endm
.macro go_on
	each_register ld; li a0, 1
#ifdef BY_JUMP
	mv t1, ra; jr t1
#else
	ret
#endif
.endm
FUNCTION(mark) each_register sd; li a0, 0; ret; END(mark)
FUNCTION(leap) go_on; END(leap)
FUNCTION(swap) each_register sd; mv a0, a1; go_on; END(swap)
FUNCTION(by_hand) addi sp, sp, -16; sd ra, 0(sp); lla ra, 1f; jr a1
1:	ld ra, 0(sp); addi sp, sp, 16; ret; END(by_hand)
FUNCTION(system_call) mv a7, a4; ecall; ret; END(system_call)
#ifndef HOSTED
FUNCTION(_start)
#ifndef __clang__
	.option push; .option norelax; lla gp, __global_pointer$; .option pop
#endif
	call main; unimp; END(_start)
#endif
#endif
	.section .note.GNU-stack, "", %progbits
