#!/usr/bin/env -S cpctrace -s
/*
 * Which instructions take the data TLB misses, in the kernel and in programs?
 *
 *     tlb-misses-by-pc.d [-c COMMAND]
 *
 * Watches the whole machine until Ctrl-C or the command's end, and shows the top 20 of each. The
 * interrupt comes a little after the miss, so look at the instructions just before the one shown.
 */
#pragma D option quiet

cpc:::dTLB_load_misses-all-10007
{
	if (arg0)
		@kernel[arg0] = sum(10007);
	else
		@user[execname, uaddr(arg1)] = sum(10007);
}

END
{
	trunc(@kernel, 20);
	printf("%14s  %s\n", "MISSES", "IN THE KERNEL");
	printa("%@14d  %a\n", @kernel);

	trunc(@user, 20);
	printf("\n%14s  %-16s %s\n", "MISSES", "PROGRAM", "IN USER CODE");
	printa("%@14d  %-16s %A\n", @user);
}
