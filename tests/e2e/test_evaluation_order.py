"""The order of evaluation, where C leaves it open and DTrace does not."""

import pytest


@pytest.mark.parametrize("name", ["i", "self->i", "this->i", "a[1]", "s[1].n"])
def test_a_compound_assignment_reads_its_target_first(host, name):
    result = host.trace(f"""struct pair {{ int n, m; }}; struct pair s[int];
        BEGIN {{
            {name} = 5; {name} += {name}++ * 10; printf("n=%d\\n", {name}); exit(0); }}""", "-q")
    assert result.check().number("n") == 55
