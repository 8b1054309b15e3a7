/* QEMU loads the data and clears the rest of RAM, so the start-up code does neither. */
ENTRY(reset)
SECTIONS {
    .text CODE : { KEEP(*(.vectors)) *(.text*) }
    .rodata : { *(.rodata*) }
    .data RAM : { *(.data* .sdata*) }
    .bss : { *(.bss* .sbss*) }
    /DISCARD/ : { *(.ARM.exidx*) }
}
