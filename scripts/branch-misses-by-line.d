#!/usr/bin/env -S cpctrace -s
/*
 * Which source lines mispredict their branches?
 *
 *     branch-misses-by-line.d {-c COMMAND | -p PID}
 *
 * The interrupt comes a little late, so the line shown is often the branch's target.
 * The target's descendants count too.
 */
#pragma D option quiet

cpc:::branch_misses-user-10007
/progenyof($target)/
{
	@[ufunc(arg1), uline(arg1)] = sum(10007);
}

END
{
	trunc(@, 30);
	printf("%14s  %-40s %s\n", "MISSES", "FUNCTION", "LINE");
	printa("%@14d  %-40A %A\n", @);
}
