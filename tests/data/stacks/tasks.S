// RV32 code for traces of tasks that the tests write by label. Each instruction has 4 bytes.
#define FUNCTION(name) .globl name; .type name, @function; name:
FUNCTION(_start)   nop; j _start
FUNCTION(task_a)   jal shared; jal only_a; j task_a
FUNCTION(task_b)   jal shared; jal only_b; j task_b
FUNCTION(shared)   nop; nop; nop; ret
FUNCTION(only_a)   ret
FUNCTION(only_b)   ret
FUNCTION(handler)  nop; nop; mret
FUNCTION(recurse)  beqz a0, 1f; jal recurse; ret; 1: jal restore; jal save; ret
FUNCTION(save)     ret
FUNCTION(restore)  ret
FUNCTION(outer)    jal recurse; nop
