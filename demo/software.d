/* Which functions take the time, and which take the page faults? */
#pragma D option quiet

cpc:::cpu_clock-user-1000000
/pid == $target/
{
    @time[ufunc(arg1)] = count();
}

cpc:::page_faults-user-100
/pid == $target/
{
    @faults[ufunc(arg1)] = count();
}

END
{
    printf("\nMilliseconds in user mode\n");
    printa("%@10d  %A\n", @time);
    printf("\nHundreds of page faults\n");
    printa("%@10d  %A\n", @faults);
}
