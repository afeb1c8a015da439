#!/usr/bin/env -S cpctrace -s
/*
 * What does each system call cost a program: CPU time, waiting, and page faults?
 *
 *     syscall-cost.d {-c COMMAND | -p PID}
 *
 * Needs no hardware counters. The times include some tenths of a microsecond of tracing a call.
 * The target's descendants count too.
 */
#pragma D option quiet

syscall:::entry
/progenyof($target)/
{
	self->faults = cpcread("page_faults");
	self->started = timestamp;
	self->cpu_time = vtimestamp;
}

syscall:::return
/self->started/
{
	this->cpu_time = vtimestamp - self->cpu_time;
	@calls[probefunc] = count();
	@cpu[probefunc] = sum(this->cpu_time);
	@waiting[probefunc] = sum(timestamp - self->started - this->cpu_time);
	@faults[probefunc] = sum(cpcread("page_faults") - self->faults);
	self->started = 0;
}

END
{
	normalize(@cpu, 1000);
	normalize(@waiting, 1000);
	printf("%-20s %12s %12s %10s %10s\n", "CALL", "CPU-US", "WAITING-US", "CALLS", "FAULTS");
	printa("%-20s %@12d %@12d %@10d %@10d\n", @cpu, @waiting, @calls, @faults);
}
