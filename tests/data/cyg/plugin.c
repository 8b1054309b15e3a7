static int inner(void) { return 1; }
int plugged(void) { return inner(); }
