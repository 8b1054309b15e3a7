#include "cygprofile.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void unseen(void) {}
void first(void) {}
void second(void) {}
void third(void) {}

int main(void)
{
    char name[5000];
    sprintf(name, "cyglog.%d", getpid());
    assert(strcmp(cygprofile_getfilename(), name) == 0 && !cygprofile_isenabled());
    memset(name, 'a', sizeof name - 1);
    name[sizeof name - 1] = '\0';
    assert(cygprofile_setfilename(name) == -2 && cygprofile_setfilename("one.%d.%s") == 0);
    puts(cygprofile_getfilename());
    unseen();
    cygprofile_enable();
    assert(cygprofile_isenabled() && cygprofile_setfilename("other") == -1);
    first();
    cygprofile_disable();
    unseen();
    cygprofile_enable();
    second();
    cygprofile_disable();
    assert(cygprofile_setfilename("two") == 0);
    cygprofile_enable();
    third();
    return 0;
}
