# A Multiboot kernel with two address spaces. Each has its own program at 0x400000:
# "mov $N,%eax; ret", and at offset 6 a "ret" that is the same in both.
.macro space directory, memory, number
    movl $0x83, \directory                  # 4 MB pages: the kernel's, and the program's
    movl $\memory + 0x83, \directory + 4
    movl $0xb8 + (\number << 8), \memory
    movl $0xc3c300, \memory + 4
.endm

.macro run directory, offset
    mov $\directory, %eax
    mov %eax, %cr3
    mov $0x400000 + \offset, %eax
    call *%eax
.endm

.set RED, 0x200000
.set BLUE, 0x201000

.long 0x1badb002, 0, -0x1badb002
.globl _start
_start:
    mov $0x300000, %esp
    space RED, 0x800000, 1
    space BLUE, 0xc00000, 2
    mov $RED, %eax
    mov %eax, %cr3
    mov $0x10, %eax
    mov %eax, %cr4
    mov $0x80000011, %eax
    mov %eax, %cr0
    run RED, 0
    run BLUE, 0
    run RED, 6
    run BLUE, 6
    run RED, 6
    run RED, 6
    lidt RED + 8                            # an empty table, so that the next line resets
    ud2
