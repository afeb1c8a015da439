#!/usr/bin/env -S cpctrace -s
/*
 * What share of each program's cache references hit?
 *
 *     hit-rate-by-process.d [-c COMMAND]
 *
 * Watches the whole machine until Ctrl-C or the command's end. The cache is the last level on
 * Intel, L2 on AMD Zen, and L1 on Arm. Counts are samples times their period, so the rate of a
 * program with few references is rough.
 */
#pragma D option quiet

long references[string], misses[string], rate[string];

cpc:::cache_references-all-100003
{
	this->count = args[2]->cpc_periods * 100003;
	references[execname] += this->count;
	@references[execname] = sum(this->count);
}

cpc:::cache_misses-all-10007
{
	this->count = args[2]->cpc_periods * 10007;
	misses[execname] += this->count;
	@misses[execname] = sum(this->count);
}

/*
 * Aggregations cannot be divided, so @rate sums the changes of the rate, and ends at the last one.
 * Reading cpc_periods keeps sum() from weighting them.
 */
cpc:::cache_references-all-100003, cpc:::cache_misses-all-10007
/args[2]->cpc_periods && references[execname]/
{
	this->hits = references[execname] - misses[execname];
	this->change = (this->hits > 0 ? 100 * this->hits / references[execname] : 0) - rate[execname];
	rate[execname] += this->change;
	@rate[execname] = sum(this->change);
}

END
{
	printf("%-16s %16s %16s %5s\n", "PROGRAM", "REFERENCES", "MISSES", "HIT%");
	printa("%-16s %@16d %@16d %@5d\n", @references, @misses, @rate);
}
