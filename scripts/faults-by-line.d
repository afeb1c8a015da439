#!/usr/bin/env -S cpctrace -s
/*
 * Which source lines take the page faults?
 *
 *     faults-by-line.d {-c COMMAND | -p PID}
 *
 * Every fault is counted. Code without debug information shows as function and offset.
 * The target's descendants count too.
 */
#pragma D option quiet

cpc:::page_faults-user-1
/progenyof($target)/
{
	@[ufunc(arg1), uline(arg1)] = count();
}

END
{
	trunc(@, 30);
	printf("%10s  %-40s %s\n", "FAULTS", "FUNCTION", "LINE");
	printa("%@10d  %-40A %A\n", @);
}
