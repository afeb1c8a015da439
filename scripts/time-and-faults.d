#!/usr/bin/env -S cpctrace -s
/*
 * Second by second, which programs use the CPUs, and which take page faults?
 *
 *     time-and-faults.d [-c COMMAND]
 *
 * Needs no hardware counters.
 */
#pragma D option quiet

cpc:::cpu_clock-all-1000000
/pid != 0/
{
	@time[execname] = count();
}

cpc:::page_faults-all-100
{
	@faults[execname] = sum(100);
}

tick-1s, END
{
	printf("\n%Y\n%-16s %8s %10s\n", walltimestamp, "PROGRAM", "CPU-MS", "FAULTS");
	printa("%-16s %@8d %@10d\n", @time, @faults);
	trunc(@time);
	trunc(@faults);
}
