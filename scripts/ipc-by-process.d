#!/usr/bin/env -S cpctrace -s
/*
 * How many instructions does each program run for every 100 cycles?
 *
 *     ipc-by-process.d [-c COMMAND]
 *
 * Watches the whole machine until Ctrl-C or the command's end. A busy program well below 100 is
 * mostly waiting, usually for memory.
 */
#pragma D option quiet

long cycles[string], instructions[string], ratio[string];

cpc:::cycles-all-2000003
{
	this->count = args[2]->cpc_periods * 2000003;
	cycles[execname] += this->count;
	@cycles[execname] = sum(this->count);
}

cpc:::instructions-all-1500007
{
	this->count = args[2]->cpc_periods * 1500007;
	instructions[execname] += this->count;
	@instructions[execname] = sum(this->count);
}

/*
 * Aggregations cannot be divided, so @ratio sums the changes of the ratio, and ends at the last
 * one. Reading cpc_periods keeps sum() from weighting them.
 */
cpc:::cycles-all-2000003, cpc:::instructions-all-1500007
/args[2]->cpc_periods && cycles[execname]/
{
	this->change = 100 * instructions[execname] / cycles[execname] - ratio[execname];
	ratio[execname] += this->change;
	@ratio[execname] = sum(this->change);
}

END
{
	printf("%-16s %16s %16s %8s\n", "PROGRAM", "CYCLES", "INSTRUCTIONS", "PER-100");
	printa("%-16s %@16d %@16d %@8d\n", @cycles, @instructions, @ratio);
}
