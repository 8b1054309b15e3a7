"""PyPy's JIT log, against vmprof's parser. Needs pypy3 and --peer vmprof=CHECKOUT."""

import os
import shutil
import subprocess
import sys

from harness import Bench, Command, skip

# vmprof imports pytz, which its JIT log parser does not use, so that need not be installed.
# It keeps an error to itself, and a parse that stopped early would flatter it.
PARSE_WITH_VMPROF = """
import sys, types
sys.modules["pytz"] = types.ModuleType("pytz")
from jitlog.parser import parse_jitlog
sys.exit(getattr(parse_jitlog(sys.argv[1]), "exc", None) is not None)
"""


def run(bench: Bench) -> None:
    if not bench.corpus or not shutil.which("pypy3"):
        skip("JIT log", "it needs the corpus and pypy3")
        return
    log = bench.scratch / "large.jitlog"
    subprocess.run(
        ["pypy3", "-B", bench.corpus / "jitlog/programs/large.py", "30"],
        env={**os.environ, "JITLOG": str(log)},
        check=True,
    )
    peer = None
    if vmprof := bench.peers.get("vmprof"):
        parse = [sys.executable, "-B", "-c", PARSE_WITH_VMPROF, str(log)]
        peer = Command("vmprof", parse, cwd=vmprof, slow=True)
    else:
        skip("vmprof's parser", "give --peer vmprof=FOLDER, a checkout of vmprof-python")
    bench.rows(
        "JIT log, 26 MB",
        Command("wc", ["wc", "-l", log]),
        bench.ours("jit", log, peer=peer),
        bench.ours("jit --show ops", log),
    )
