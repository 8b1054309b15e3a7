"""A job for CPython's interpreter, its C modules and its libraries."""

import collections
import decimal
import json
import re
import sys

rows = [
    {"id": i, "name": f"user{i * 7919 % 1000}", "tags": [str(j) for j in range(i % 5)]}
    for i in range(int(sys.argv[1]))
]
text = json.dumps(rows, indent=1)
words = collections.Counter(re.findall(r"[a-z]+\d*", text))
back = sorted(json.loads(text), key=lambda row: (row["name"], -row["id"]))
print(len(text), words.most_common(2), back[0], sum(decimal.Decimal(r["id"]) / 7 for r in back))
