"""Works through some of Python's standard library, and prints what it computes."""

import ast
import difflib
import fractions
import inspect
import json
import pickle
import re
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

text = json.dumps([{"n": n, "text": str(n) * 3} for n in range(50000)], indent=1)
print(zlib.crc32(pickle.dumps(json.loads(text))), len(re.findall(r"\d+", text)))
source = inspect.getsource(difflib)
rewritten = ast.unparse(ast.parse(source))
print(difflib.SequenceMatcher(None, source.split(), rewritten.split()).ratio())
with ThreadPoolExecutor(4) as pool:
    print(*pool.map(lambda end: hash(sum(fractions.Fraction(1, n) for n in range(1, end))),
                    range(2000, 2008)))
print(subprocess.check_output(["echo", "child"]))
