/* Controls the recorder from a program that is compiled with -finstrument-functions and linked with
 * libtracegloss-recorder. The functions are CygProfiler's, and may be called from any thread. */
#ifndef TRACEGLOSS_CYGPROFILE_H
#define TRACEGLOSS_CYGPROFILE_H

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Starts logging in every thread. The first call empties the log; later ones add to it. */
void cygprofile_enable(void);
void cygprofile_disable(void);
int cygprofile_isenabled(void);

/* Names the log that the next cygprofile_enable starts. The first "%d" becomes the process id.
 * Returns 0, or -1 while logging is enabled, or -2 if the name is too long for a path. */
int cygprofile_setfilename(const char *pattern);

/* "cyglog.PID" by default. The recorder owns the string. */
char *cygprofile_getfilename(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
