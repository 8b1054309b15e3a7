// A function and a file whose names mean something in one format or another.
int odd(void) __asm__("</script>]]>\"&;,\n\xff\xc3\xa9");

#line 1 "</svg>\nend_of_record\xff.c"
int odd(void) { return 1; }
