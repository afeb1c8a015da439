#!/usr/bin/env -S cpctrace -s
/*
 * Through which calls does a program come to its cache misses, in the kernel too?
 *
 *     cache-misses-by-stack.d {-c COMMAND | -p PID}
 *
 * Shows the ten stacks with the most misses, the worst last. The program needs no frame pointers.
 * The target's descendants count too.
 */
#pragma D option quiet

cpc:::cache_misses-all-10007
/progenyof($target)/
{
	@[stack(), ustack()] = sum(10007);
}

END
{
	trunc(@, 10);
	printa("%k%k%@12d misses\n", @);
}
