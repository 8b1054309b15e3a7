#!/bin/sh
# Builds the program for cortex-m or rv32. Further arguments go to the compiler:
# sh build.sh cortex-m -o smash.elf -DSMASH
port=$1
case $port in
cortex-m) target="--target=thumbv7m-none-eabi" code=0 ram=0x20000000 ;;
rv32) target="--target=riscv32-unknown-elf -march=rv32imc -mno-relax" code=0x80000000 ram=0x80010000 ;;
*) echo "usage: sh build.sh cortex-m|rv32 [OPTION]..." >&2 && exit 2 ;;
esac
shift
# shellcheck disable=SC2086 # the target is several words
exec clang $target -O1 -g -fdebug-compilation-dir=. -ffreestanding -nostdlib -fuse-ld=lld \
    -Wl,--defsym=CODE=$code,--defsym=RAM=$ram,-n -T link.ld "$port.S" kernel.c main.c "$@"
