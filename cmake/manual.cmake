# Run as a script: writes the manual page OUTPUT from the template INPUT and what the command
# PRINT_TABLES prints. That is empty in a cross-build with no emulator.
if(PRINT_TABLES)
  execute_process(COMMAND ${PRINT_TABLES} OUTPUT_VARIABLE TABLES OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
else()
  set(TABLES ".SH COMMANDS\n.B tracegloss \\-\\-help\nlists the commands and the trace formats.")
endif()
string(TIMESTAMP DATE %Y-%m-%d UTC)
configure_file(${INPUT} ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
