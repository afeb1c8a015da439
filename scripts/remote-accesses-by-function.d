#!/usr/bin/env -S cpctrace -s
/*
 * Which functions load from another NUMA node's memory, and from which node do they run?
 *
 *     remote-accesses-by-function.d [-c COMMAND]
 *
 * Watches the whole machine until Ctrl-C or the command's end. node_load_misses is Intel's; on AMD
 * Zen, put r4043 (Zen 1 and 2) or r4044 (later) in its place.
 */
#pragma D option quiet

cpc:::node_load_misses-user-1009
{
	@[execname, lgrp, ufunc(arg1)] = sum(1009);
}

END
{
	trunc(@, 30);
	printf("%14s  %-16s %4s  %s\n", "REMOTE LOADS", "PROGRAM", "NODE", "FUNCTION");
	printa("%@14d  %-16s %4d  %A\n", @);
}
