// What 'tracegloss record' and the recorder agree on, beside the spool.
#pragma once

#define LOG_VARIABLE "TRACEGLOSS_LOG"
#define SPOOL_VARIABLE "TRACEGLOSS_SPOOL" // the id of a System V shared memory segment

// "ID:LOG". The file DRAFT_PREFIX ID, in that log's folder, is for the first program to rename.
#define DRAFT_VARIABLE "TRACEGLOSS_DRAFT"
#define DRAFT_PREFIX ".tracegloss-"

enum {
    RECORDING_ID_LENGTH = 6
};

#define LOG_HEADER "# tracegloss call log 2\n"

// The second line of LOG.PID is "# process PID of recording ID".
#define PROCESS_WORDS "# process "
#define RECORDING_WORDS " of recording "
