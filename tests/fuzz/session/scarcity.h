/* Makes the proxy's own allocations fail, on this thread. The linker's --wrap brings them here. */
#pragma once

/* Fails the nth from now, or none for 0; with `lasting`, also all that follow. */
void scarcity_plan(unsigned nth, bool lasting);
bool scarcity_has_struck();

/* Says whether the proxy is running, or the test round it. Returns what was said before. */
bool scarcity_apply(bool applies);
