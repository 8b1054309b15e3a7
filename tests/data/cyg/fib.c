/* Makes as many calls as possible: 2 * fib(N + 1) - 1. */
#include <stdlib.h>

int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

int main(int argc, char **argv) { return argc != 2 || fib(atoi(argv[1])) < 0; }
