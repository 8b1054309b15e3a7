SECTIONS {
    . = CODE;
    .text : { *(.start) *(.text*) *(.rodata*) }
    . = DATA;
    .bss : { *(.bss*) *(.sbss*) }
    /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame*) }
}
