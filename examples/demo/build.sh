#!/bin/sh
# Builds the program. Arguments go to the compiler: sh build.sh -o new.elf -DLIMIT=100
exec riscv64-unknown-elf-gcc -O2 -g -fdebug-prefix-map="$PWD"=. -misa-spec=2.2 -march=rv32imc \
    -mabi=ilp32 -mcmodel=medany -ffreestanding -nostdlib -static -T rv.ld \
    start_rv.S main.c algo.c parse.c "$@"
