// A last word before a fatal signal, for a program that 'tracegloss record' does not watch.
#pragma once

// For each signal that would end the process as things stand. It still does, after `last_word`.
void tracegloss_catch_fatal_signals(void (*last_word)(void));

// A stack on which this thread can have that word after its own has overflowed.
void tracegloss_add_signal_stack(void);
void tracegloss_remove_signal_stack(void);
