#!/usr/bin/env -S cpctrace -s
/*
 * What share of a function's cache references hit, those of its callees included?
 *
 *     hit-rate-by-function.d -c COMMAND FUNCTION
 *     hit-rate-by-function.d -p PID 'parse_*'
 *
 * The counters are read at entry and return, so the counts are exact. A recursive function counts
 * once, from its outermost call. Each probe is a trap that disturbs the cache: choose functions
 * that run for much longer than ten microseconds. A call that is left by longjmp() or an exception
 * is not counted.
 */
#pragma D option quiet

self long references[string], misses[string];
self uint64_t frame[string]; /* the stack pointer of the outermost call */
long references[string], misses[string], rate[string];

/* Stacks grow down: a call from no deeper than the outermost one is the new outermost. */
pid$target:a.out:$1:entry
/uregs[R_SP] >= self->frame[probefunc]/
{
	self->frame[probefunc] = uregs[R_SP];
	self->references[probefunc] = cpcread("cache_references-user");
	self->misses[probefunc] = cpcread("cache_misses-user");
}

pid$target:a.out:$1:return
/uregs[R_SP] == self->frame[probefunc]/
{
	this->references = cpcread("cache_references-user") - self->references[probefunc];
	this->misses = cpcread("cache_misses-user") - self->misses[probefunc];
	self->frame[probefunc] = 0;
	self->references[probefunc] = self->misses[probefunc] = 0;

	@calls[probefunc] = count();
	@references[probefunc] = sum(this->references);
	@misses[probefunc] = sum(this->misses);

	/* Aggregations cannot be divided, so @rate sums the changes of the rate. */
	this->all = references[probefunc] += this->references;
	this->hits = this->all - (misses[probefunc] += this->misses);
	this->change = (this->hits > 0 ? 100 * this->hits / this->all : 0) - rate[probefunc];
	rate[probefunc] += this->change;
	@rate[probefunc] = sum(this->change);
}

END
{
	printf("%-32s %10s %16s %16s %5s\n", "FUNCTION", "CALLS", "REFERENCES", "MISSES", "HIT%");
	printa("%-32s %@10d %@16d %@16d %@5d\n", @calls, @references, @misses, @rate);
}
