/* Which functions take the cycles, and which run the instructions? */
#pragma D option quiet

cpc:::cycles-user-1000000
/pid == $target/
{
    @cycles[ufunc(arg1)] = count();
}

cpc:::instructions-user-1000000
/pid == $target/
{
    @instructions[ufunc(arg1)] = count();
}

END
{
    printf("\nMillions of cycles\n");
    printa("%@10d  %A\n", @cycles);
    printf("\nMillions of instructions\n");
    printa("%@10d  %A\n", @instructions);
}
